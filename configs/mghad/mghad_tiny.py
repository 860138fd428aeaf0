# MG-HAD for a laptop's CPU: three stages of an ImageNet ResNet-18 and 1 + 3 layers, at 192x144.
_base_ = "../_base_/mghad.py"

_width = 128
_ffn = dict(embed_dims=_width, feedforward_channels=256)
_deformable = dict(embed_dims=_width, num_heads=4)
model = dict(
    num_queries=20,
    backbone=dict(
        depth=18,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(2,),
        frozen_stages=2,
        init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet18.tv_in1k"),
    ),
    # Strides 16 to 128. Regions are large, and the coarse levels cost next to nothing.
    neck=dict(in_channels=[256], out_channels=_width),
    positional_encoding=dict(num_feats=_width // 2),
    encoder=dict(num_layers=1, layer_cfg=dict(self_attn_cfg=_deformable, ffn_cfg=_ffn)),
    decoder=dict(
        num_layers=3,
        layer_cfg=dict(
            self_attn_cfg=dict(embed_dims=_width, num_heads=4),
            cross_attn_cfg=_deformable,
            ffn_cfg=_ffn,
        ),
    ),
    dn_cfg=dict(group_cfg=dict(num_dn_queries=30)),
    # Not the paper's focal loss: in so short a run, IoU-aware targets rank rare triplets better.
    bbox_head=dict(
        embed_dims=_width, loss_cls=dict(_delete_=True, type="QualityFocalLoss", loss_weight=2.0)
    ),
)

_load, _pack = dict(type="LoadImageFromFile"), dict(type="PackDetInputs")
_resize = dict(type="Resize", scale=(192, 144), keep_ratio=True)
_labelled = [_load, dict(type="LoadAnnotations", with_bbox=True), _resize]
_shift = dict(
    type="RandomAffine",
    max_rotate_degree=0,
    max_shear_degree=0,
    max_translate_ratio=0.08,
    scaling_ratio_range=(0.88, 1.12),
)
train_pipeline = [*_labelled, _shift, _pack]
test_pipeline = [_load, _resize, _pack]
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    sampler=dict(type="mmhand.RareClassSampler"),
    dataset=dict(pipeline=train_pipeline),
)
val_dataloader = dict(batch_size=4, num_workers=0, dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader

_epochs = 17
# Shifted frames teach what a region is, and plain ones then sharpen its box.
custom_hooks = [
    dict(type="PipelineSwitchHook", switch_epoch=_epochs // 2, switch_pipeline=[*_labelled, _pack])
]
optim_wrapper = dict(
    optimizer=dict(lr=8e-4, betas=(0.9, 0.98), weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.35))),
)
train_cfg = dict(max_epochs=_epochs, val_interval=_epochs)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=40),
    dict(type="CosineAnnealingLR", eta_min_ratio=0.02, by_epoch=False),
]
default_hooks = dict(checkpoint=dict(max_keep_ckpts=1))
