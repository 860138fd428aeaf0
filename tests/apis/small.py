"""Shrinks any config's input and schedule, so that its real model takes one quick step."""

from mmhand.recipes.pretrained import train_from_scratch
from mmhand.recipes.walking import LOADERS, datasets_in, walk


def shrink(cfg):
    train_from_scratch(cfg)
    # DETRs need more tokens than queries, and a ViT's positions fix its size.
    side = 256 if cfg.default_scope == "mmdet" else 64
    for _, part in walk(cfg._cfg_dict):
        kind = part.get("type")
        if kind == "RandomChoice":
            part["transforms"] = part["transforms"][:1]
        elif kind == "RandomChoiceResize":
            part["scales"] = [(side, side)]
        elif kind == "Resize":
            part["scale"] = (-1, side) if -1 in part["scale"] else (side, side)
        elif kind in ("CenterCrop", "ThreeCrop", "TenCrop"):
            part["crop_size"] = side
        elif kind == "SampleFrames" and part.get("test_mode"):
            part["num_clips"] = min(part["num_clips"], 2)
        elif kind == "mmhand.DecodeClip" and part.get("size"):
            part["size"] = (side, side)
        elif kind in ("Mosaic", "MixUp"):
            part["img_scale"] = (128, 128)
        elif kind == "RandomAffine" and "border" in part:
            part["border"] = (-64, -64)
        elif kind == "DetDataPreprocessor":
            part["batch_augments"] = None
        elif kind == "VisionTransformer":
            part["img_size"] = side
        elif kind == "mmhand.Hiera":
            part["img_size"] = (16, side, side)
        if kind == "RepeatDataset":
            part["times"] = 1
    for loader in (cfg[name] for name in LOADERS if cfg.get(name)):
        loader.update(batch_size=1, num_workers=0, persistent_workers=False)
    for dataset in datasets_in(cfg):
        dataset["indices"] = 1
    cfg.merge_from_dict({"train_cfg.max_epochs": 1, "train_cfg.val_begin": 1, "log_level": "ERROR"})
    cfg.param_scheduler = [dict(each) for each in cfg.param_scheduler]
