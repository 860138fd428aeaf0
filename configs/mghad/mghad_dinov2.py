# The recommended detector for your own boxes, on a CPU: a dense head on a frozen DINOv2-S, whose
# features are computed once for each picture and its mirror image, and then kept on disk.
_base_ = ["../_base_/fha_kitchens.py", "../_base_/runtime.py"]

default_scope = "mmdet"
visualizer = dict(type="DetLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")])

model = dict(
    type="mmhand.DenseRegionDetector",
    data_preprocessor=dict(
        type="mmhand.FramePreprocessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
    ),
    backbone=dict(
        type="mmhand.Dinov2",
        width=384,
        out_indices=(5, 7, 9),  # the last two of its twelve blocks are not worth their time
        frozen_stages=10,
        cache_gb=8.0,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/vit_small_patch14_dinov2.lvd142m"),
    ),
    bbox_head=dict(
        type="mmhand.DenseRegionHead",
        classes=("L-O", "R-O", "O-O"),  # `mmhand train` takes these from the data
        in_channels=3 * 384,
    ),
    test_cfg=dict(max_per_img=100),
)

_load, _pack = dict(type="LoadImageFromFile"), dict(type="PackDetInputs")
_resize = dict(type="Resize", scale=(448, 336), keep_ratio=True)
# Each different picture that this can make goes through the backbone, so it makes only two.
train_pipeline = [
    _load,
    dict(type="LoadAnnotations", with_bbox=True),
    _resize,
    dict(type="mmhand.LabelAwareFlip", prob=0.5),
    _pack,
]
test_pipeline = [_load, _resize, _pack]
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    sampler=dict(type="mmhand.RareClassSampler"),
    dataset=dict(pipeline=train_pipeline),
)
val_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

_epochs = 20
optim_wrapper = dict(
    type="OptimWrapper",
    constructor="mmhand.MergedGroupsConstructor",
    optimizer=dict(type="AdamW", lr=2e-3, betas=(0.9, 0.98), weight_decay=0.05),
    clip_grad=dict(max_norm=1.0),
)
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=_epochs, val_interval=_epochs)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.025, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
default_hooks = dict(
    visualization=dict(type="DetVisualizationHook"), checkpoint=dict(interval=4, max_keep_ckpts=1)
)
