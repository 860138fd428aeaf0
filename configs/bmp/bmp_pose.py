# The same model on joints in place of images. It reads pose files alone, and no weights.
_base_ = "bmp_tiny.py"

model = dict(
    backbone=dict(_delete_=True, type="mmhand.JointEncoder", out_channels=64),
    embed_dims=64,
    ffn_dims=128,
    window=8,
)

_open = dict(type="mmhand.OpenClip", source="poses")
_sample = dict(type="mmhand.SampleClip", clip_length=32, frame_rate=15, test_phases=1)
_finish = [
    dict(type="mmhand.LoadJoints"),
    dict(type="mmhand.MotionPriors", span="window"),
    dict(type="mmhand.PackClipInputs"),
]
train_pipeline = [_open, dict(_sample, start_step=7), dict(type="mmhand.TimeReversal"), *_finish]
test_pipeline = [_open, dict(_sample, test_mode=True), *_finish]
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(batch_size=8, dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

optim_wrapper = dict(paramwise_cfg=None)
train_cfg = dict(max_epochs=40, val_interval=40)
