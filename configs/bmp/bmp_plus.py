# BMP+ for a GPU: the paper's network and schedule, with
# priors that follow the tool. It also suits untrimmed video.
_base_ = "../_base_/bmp.py"

_sample = dict(type="mmhand.SampleClip", clip_length=128, frame_rate=15)
_finish = [
    dict(type="mmhand.DecodeClip", size=(480, 270)),
    dict(type="mmhand.MotionPriors", span="window", follow="tool"),
    dict(type="mmhand.PackClipInputs"),
]
train_pipeline = [dict(type="mmhand.OpenClip"), _sample, *_finish]
test_pipeline = [dict(type="mmhand.OpenClip"), dict(_sample, test_mode=True), *_finish]

_dataset = dict(type="mmhand.HandClipDataset", data_root="data/clips")
train_dataloader = dict(dataset=dict(_dataset, ann_file="train.csv", pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(_dataset, ann_file="val.csv", pipeline=test_pipeline))
test_dataloader = val_dataloader
