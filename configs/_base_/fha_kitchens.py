# A folder that `mmhand prepare` wrote, with DINO's augmentation and a flip that swaps labels.
_scales = [(side, 1333) for side in range(480, 801, 32)]
_resize = dict(type="RandomChoiceResize", scales=_scales, keep_ratio=True)
_crop = [
    dict(
        type="RandomChoiceResize", scales=[(400, 4200), (500, 4200), (600, 4200)], keep_ratio=True
    ),
    dict(
        type="RandomCrop",
        crop_type="absolute_range",
        crop_size=(384, 600),
        allow_negative_crop=True,
    ),
    _resize,
]
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations", with_bbox=True),
    dict(type="mmhand.LabelAwareFlip", prob=0.5),
    dict(type="RandomChoice", transforms=[[_resize], _crop]),
    dict(type="PackDetInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(1333, 800), keep_ratio=True),
    dict(type="PackDetInputs"),
]

_dataset = dict(type="mmhand.FHAKitchensDataset", data_root="data/fha_kitchens")
train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    worker_init_fn=dict(type="mmhand.keep_torch_seed"),
    sampler=dict(type="DefaultSampler", shuffle=True),
    batch_sampler=dict(type="AspectRatioBatchSampler"),
    dataset=dict(**_dataset, ann_file="train.json", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**_dataset, ann_file="val.json", test_mode=True, pipeline=test_pipeline),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="mmhand.MultiGranularityMetric")
test_evaluator = val_evaluator
