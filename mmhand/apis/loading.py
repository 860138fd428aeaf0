"""Builds a trained model and its test pipeline from the checkpoint alone."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import torch
from mmengine import Config, ConfigDict, DefaultScope
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS

from mmhand.apis.descriptions import description_for_predicting
from mmhand.engine.checkpoints import check_weights, read_checkpoint
from mmhand.engine.precision import Precision, uses_bf16
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.media.fingerprint import fingerprint
from mmhand.recipes.config_files import load_config


class LoadedModel(NamedTuple):
    """`steps` is the config of `pipeline`, and `labels` the training set's metainfo.

    `identity` is equal for two that give the same answers.
    """

    model: Any
    scope: str
    pipeline: Compose
    steps: list[dict[str, Any]]
    labels: dict[str, Any]
    path: str
    bf16: bool
    identity: str

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def classes(self) -> list[str]:
        return [str(name) for name in self.labels["classes"]]

    @property
    def sees_video(self) -> bool:
        return any("video" in getattr(step, "needs", ()) for step in self.pipeline.transforms)

    @property
    def labels_frames(self) -> bool:
        """Whether it takes a whole recording, and not a clip."""
        return getattr(self.model, "labels_frames", False)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)


def load_model(
    weights: PathLike,
    *configs: Config | PathLike,
    device: str | None = None,
    precision: Precision = "auto",
) -> LoadedModel:
    """A config of the checkpoint's kind takes the place of its description. Nothing is downloaded.

    The `precision` "auto" is the one that `mmhand test` uses.
    """
    checkpoint = read_checkpoint(weights)
    labels = checkpoint["meta"].get("dataset_meta") or {}
    if not labels.get("classes"):
        raise InputError(f"{weights}: has no class names")
    given = [each if isinstance(each, Config) else load_config(each) for each in configs]
    # Every recogniser of mmaction2 has this part, and no detector.
    scope = "mmaction" if any("cls_head." in key for key in checkpoint["state_dict"]) else "mmdet"
    cfg = next((each for each in given if each.get("default_scope") == scope), None)
    description = description_for_predicting(checkpoint, weights, cfg)
    with DefaultScope.overwrite_default_scope(description["scope"]):
        model = revert_sync_batchnorm(MODELS.build(ConfigDict(description["model"])))
        pipeline = Compose(description["pipeline"])
    check_weights(model, checkpoint["state_dict"], weights)
    model.load_state_dict(
        {k.removeprefix("module."): v for k, v in checkpoint["state_dict"].items()}, strict=False
    )

    try:
        target = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        model.to(target).eval()
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"cannot use the device {device!r}: {str(error).splitlines()[0]}"
        ) from None
    is_ours = str(description["model"]["type"]).startswith("mmhand.")
    described = description.get("precision", "auto" if is_ours else "fp32")
    # A stock model may round its boxes in bf16.
    bf16 = uses_bf16(described if precision == "auto" or not is_ours else precision, target)
    identity = hashlib.sha256(ascii((fingerprint(Path(weights)), description, bf16)).encode())
    return LoadedModel(
        model,
        description["scope"],
        pipeline,
        description["pipeline"],
        labels,
        str(weights),
        bf16,
        identity.hexdigest(),
    )
