# HTT + BMP for a laptop's CPU and your own clips: half of an ImageNet ResNet-18, at 96x72, on
# clips of two seconds. The priors are taken over each clip, so it also suits untrimmed video.
_base_ = "../_base_/bmp.py"

model = dict(
    backbone=dict(num_stages=2, strides=(1, 2), dilations=(1, 1), out_indices=(1,)),
    embed_dims=128,
    num_layers=1,
    num_heads=4,
    ffn_dims=256,
    window=4,
    hand_type_head=dict(text_encoder=None, text_dims=32),
)

_finish = [
    dict(type="mmhand.DecodeClip", size=(96, 72)),
    dict(type="mmhand.MotionPriors", span="window"),
    dict(type="mmhand.PackClipInputs"),
]
_sample = dict(type="mmhand.SampleClip", clip_length=8, frame_rate=4, test_phases=1)
train_pipeline = [dict(type="mmhand.OpenClip"), _sample, dict(type="mmhand.TimeReversal"), *_finish]
test_pipeline = [dict(type="mmhand.OpenClip"), dict(_sample, test_mode=True), *_finish]

_dataset = dict(type="mmhand.HandClipDataset", data_root="data/clips")
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    dataset=dict(_dataset, ann_file="train.csv", pipeline=train_pipeline, seconds_per_sample=2.5),
)
val_dataloader = dict(
    batch_size=4, num_workers=0, dataset=dict(_dataset, ann_file="val.csv", pipeline=test_pipeline)
)
test_dataloader = val_dataloader

optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.1))),
    clip_grad=dict(max_norm=1.0),
)
train_cfg = dict(max_epochs=20, val_interval=20)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=10),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False),
]
default_hooks = dict(checkpoint=dict(interval=5, max_keep_ckpts=1))
