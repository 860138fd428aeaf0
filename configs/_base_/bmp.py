# HTT with the Bidirectional Motion Prior, as in the Ego-Bi paper. A config adds its data sets.
_base_ = "runtime.py"

default_scope = "mmaction"
visualizer = dict(type="ActionVisualizer", vis_backends=[dict(type="LocalVisBackend")])

# `mmhand train` takes the classes, objects and hand types from the data, and turns off a head
# for which the data has no labels.
model = dict(
    type="mmhand.HTTRecognizer",
    data_preprocessor=dict(type="mmhand.ClipDataPreprocessor"),
    backbone=dict(type="ResNet", depth=18, pretrained="hf://timm/resnet18.tv_in1k", norm_eval=True),
    embed_dims=512,
    num_layers=2,
    num_heads=8,
    ffn_dims=2048,
    window=16,
    object_head=dict(type="mmhand.ObjectHead", loss_weight=1.0),
    hand_type_head=dict(
        type="mmhand.HandTypeHead",
        text_encoder="hf-hub:timm/vit_base_patch32_clip_224.openai",
        loss_weight=1.0,
    ),
    neck=dict(type="mmhand.BMPNeck", priors=("rotation", "direction")),
    loss_proxy=dict(type="mmhand.ProxyNCALoss", num_classes=19, loss_weight=0.3),
    # mmaction2's plain linear layer on a class token.
    cls_head=dict(type="TimeSformerHead", num_classes=19),
)

_finish = [
    dict(type="mmhand.DecodeClip", size=(480, 270)),
    dict(type="mmhand.MotionPriors", method="paper", span="action"),
    dict(type="mmhand.PackClipInputs"),
]
_sample = dict(type="mmhand.SampleClip", clip_length=128, frame_rate=15)
train_pipeline = [dict(type="mmhand.OpenClip"), _sample, *_finish]
test_pipeline = [dict(type="mmhand.OpenClip"), dict(_sample, test_mode=True), *_finish]

train_dataloader = dict(
    batch_size=2,
    num_workers=4,
    pin_memory=True,
    worker_init_fn=dict(type="mmhand.keep_torch_seed"),
    sampler=dict(type="DefaultSampler", shuffle=True),
    # As many samples as HTT's two clips for every 256 frames.
    dataset=dict(pipeline=train_pipeline, seconds_per_sample=128 / 30),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=4,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(pipeline=test_pipeline, test_mode=True),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="mmhand.BidirectionalMetric")
test_evaluator = val_evaluator

optim_wrapper = dict(
    type="OptimWrapper",
    constructor="mmhand.MergedGroupsConstructor",
    optimizer=dict(type="Adam", lr=3e-5),
)
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=45, val_interval=5)
param_scheduler = [dict(type="StepLR", by_epoch=True, step_size=15, gamma=0.5)]
