# mghad_dinov2 for a GPU: the backbone learns too, slowly, from pictures that never repeat.
_base_ = "mghad_dinov2.py"

model = dict(backbone=dict(frozen_stages=-1, cache_gb=0))

*_steps, _pack = _base_.train_pipeline
_shift = dict(
    type="RandomAffine",
    max_rotate_degree=0,
    max_shear_degree=0,
    max_translate_ratio=0.1,
    scaling_ratio_range=(0.75, 1.3),
)
train_pipeline = [*_steps, _shift, dict(type="YOLOXHSVRandomAug"), _pack]
train_dataloader = dict(batch_size=8, num_workers=4, dataset=dict(pipeline=train_pipeline))

_epochs = 40
optim_wrapper = dict(
    optimizer=dict(lr=1e-3), paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.01)))
)
train_cfg = dict(max_epochs=_epochs, val_interval=10)
