# MG-HAD+ for a laptop's CPU: mghad_tiny with the model of mghad_plus_r50_12e.
_base_ = "mghad_tiny.py"

_base_.model.decoder.pop("dimension_weights")
_base_.model.dn_cfg.pop("type")
model = dict(
    type="mmhand.RegionDetector",
    num_queries=12,
    decoder=dict(type="mmhand.DinoDecoder"),
    bbox_head=dict(
        type="mmhand.RegionHead",
        classes=("L-O", "R-O", "O-O"),
        num_classes=3,
        loss_cls=dict(loss_weight=1.0),
    ),
)
