# mmaction2 has only a test config for VideoMAE V2, so the training recipe is Video Swin's.
_base_ = "video_swin_b.py"

load_from = (
    "mmaction::recognition/videomaev2/"
    "vit-base-p16_videomaev2-vit-g-dist-k710-pre_16x4x1_kinetics-400.py"
)
model = dict(
    backbone=dict(
        _delete_=True, type="VisionTransformer", num_frames=16, norm_cfg=dict(type="LN", eps=1e-6)
    ),
    cls_head=dict(
        _delete_=True,
        type="TimeSformerHead",
        num_classes=400,
        in_channels=768,
        average_clips="prob",
    ),
)
for _loader in (_base_.train_dataloader, _base_.val_dataloader, _base_.test_dataloader):
    _loader.dataset.pipeline[1].update(clip_len=16, frame_interval=4)
optim_wrapper = dict(
    constructor="DefaultOptimWrapperConstructor",
    paramwise_cfg=dict(
        _delete_=True, norm_decay_mult=0, custom_keys=dict(backbone=dict(lr_mult=0.1))
    ),
)
