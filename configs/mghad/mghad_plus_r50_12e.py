# MG-HAD+: one query for each region, which names its triplet word by word, with
# IoU-aware scores and more of the rare frames. The rest is the paper's recipe.
_base_ = "mghad_r50_12e.py"

# DINO's own decoder and denoising, since a query no longer has a granularity.
_base_.model.decoder.pop("dimension_weights")
_base_.model.dn_cfg.pop("type")
model = dict(
    type="mmhand.RegionDetector",
    num_queries=100,
    decoder=dict(type="mmhand.DinoDecoder"),
    bbox_head=dict(
        type="mmhand.RegionHead",
        classes=("L-O", "R-O", "O-O"),  # `mmhand train` takes these two from the data
        num_classes=3,
        loss_cls=dict(_delete_=True, type="QualityFocalLoss", beta=2.0, loss_weight=1.0),
    ),
)
train_dataloader = dict(sampler=dict(type="mmhand.RareClassSampler"))
