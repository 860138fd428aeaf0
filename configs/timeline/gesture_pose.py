# timeline_pose's network, pooled over a trimmed clip: one label for each clip, from joints alone.
_base_ = "timeline_pose.py"

model = dict(
    _delete_=True,
    type="mmhand.GestureModel",
    data_preprocessor=dict(
        type="mmhand.TrackPreprocessor",
        degrees=25,
        hand_degrees=28,
        scale=0.25,
        shape=0.06,
        shift=0.0,
        borrowed_posture=0.8,
    ),
    backbone=dict(
        type="mmhand.TrackNetwork",
        width=128,
        dilations=(1, 2, 4, 8, 1, 2),
        dropout=0.2,
        input_dropout=0.0,
        path_gain=5,
        priors=True,
    ),
    num_classes=14,
)

_load, _pack = dict(type="mmhand.LoadTracks"), dict(type="mmhand.PackTracks")
train_pipeline = [_load, dict(type="mmhand.ResampleClip"), _pack]
test_pipeline = [_load, dict(type="mmhand.ResampleClip", test_mode=True), _pack]

_dataset = dict(_delete_=True, type="mmhand.HandClipDataset", data_root="data/clips")
train_dataloader = dict(
    batch_size=32,
    sampler=dict(shuffle=True),
    # A few clips are each shown several times an epoch.
    dataset=dict(_dataset, ann_file="train.csv", pipeline=train_pipeline, epoch_scale=90),
)
val_dataloader = dict(
    batch_size=32,
    dataset=dict(_dataset, ann_file="val.csv", pipeline=test_pipeline, test_mode=True),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="mmhand.BidirectionalMetric")
test_evaluator = val_evaluator
