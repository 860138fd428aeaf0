# BMP+ for a laptop's CPU: bmp_tiny with priors that follow the tool, on clips
# of four seconds, which hold enough strokes to tell which of them were made with a tight grip.
_base_ = "bmp_tiny.py"

_sample = dict(type="mmhand.SampleClip", clip_length=8, frame_rate=2, test_phases=1)
_finish = [
    dict(type="mmhand.DecodeClip", size=(96, 72)),
    dict(type="mmhand.MotionPriors", span="window", follow="tool"),
    dict(type="mmhand.PackClipInputs"),
]
train_pipeline = [dict(type="mmhand.OpenClip"), _sample, *_finish]
test_pipeline = [dict(type="mmhand.OpenClip"), dict(_sample, test_mode=True), *_finish]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
