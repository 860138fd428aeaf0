# A label for every frame, from joints alone. It reads pose files, and no video and no weights.
# `mmhand train` takes the classes and each "auto" from the labels.
_base_ = "../_base_/runtime.py"

default_scope = "mmaction"

model = dict(
    type="mmhand.TimelineModel",
    data_preprocessor=dict(type="mmhand.TrackPreprocessor"),
    backbone=dict(type="mmhand.TrackNetwork", width=96, priors=True),
    classes=["background", "action"],
    frame_rate="auto",
    per_hand="auto",
    stops_at_gaps="auto",
    max_strangeness=1.0,
)

_load = dict(type="mmhand.LoadTracks", frame_rate="auto")
train_pipeline = [_load, dict(type="mmhand.RandomStretch"), dict(type="mmhand.PackTracks")]
test_pipeline = [_load, dict(type="mmhand.PackTracks")]

# The tracks are held in memory, so workers would only copy them.
_dataset = dict(type="mmhand.TimelineDataset", data_root="data/clips")
train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(_dataset, ann_file="train.csv", pipeline=train_pipeline, samples_per_minute=160),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(_dataset, ann_file="val.csv", pipeline=test_pipeline, test_mode=True),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="mmhand.TimelineMetric")
test_evaluator = val_evaluator

optim_wrapper = dict(
    type="OptimWrapper",
    constructor="mmhand.MergedGroupsConstructor",
    optimizer=dict(type="AdamW", lr=4e-3, weight_decay=0.05),
)
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=40, val_interval=40)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=50),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.001, by_epoch=False),
]
default_hooks = dict(checkpoint=dict(interval=10, max_keep_ckpts=1), logger=dict(interval=200))
