"""What the commands do, as functions."""

from mmhand.apis.configs import load_config, with_classes, with_data
from mmhand.apis.runs import test, train

__all__ = ["load_config", "test", "train", "with_classes", "with_data"]
