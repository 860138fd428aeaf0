"""A tiny config, made smaller still for the demo's rendered scenes."""

from pathlib import Path

from mmengine import Config

from mmhand.recipes.config_files import load_config
from mmhand.recipes.flags import skip_validation
from mmhand.recipes.pretrained import train_from_scratch
from mmhand.recipes.walking import walk


def demo_config(
    name: str, work_dir: Path, epochs: int, size: tuple[int, int] | None = None
) -> Config:
    cfg = load_config(name)
    train_from_scratch(cfg)
    for _, step in walk(cfg._cfg_dict):
        if size and step.get("type") in ("Resize", "mmhand.DecodeClip"):
            step["scale" if "scale" in step else "size"] = size
    for hook in cfg.get("custom_hooks", ()):
        hook["switch_epoch"] = 0  # the rendered scenes are all different already
    skip_validation(cfg)
    cfg.merge_from_dict(
        {
            "work_dir": str(work_dir),
            "randomness.seed": 0,
            "train_cfg.max_epochs": epochs,
            "default_hooks.checkpoint.interval": epochs,
        }
    )
    return cfg
