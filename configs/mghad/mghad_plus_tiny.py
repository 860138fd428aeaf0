_base_ = "mghad_tiny.py"

_base_.model.decoder.pop("dimension_weights")
_base_.model.dn_cfg.pop("type")
model = dict(
    type="mmhand.RegionDetector",
    decoder=dict(type="mmhand.DinoDecoder"),
    bbox_head=dict(type="mmhand.RegionHead", classes=("L-O", "R-O", "O-O"), num_classes=3),
)
