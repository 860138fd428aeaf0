"""Builds a trained model from its checkpoint alone. The description in it is data, never code."""

from importlib import import_module
from typing import Any, NamedTuple

import torch
from mmengine import Config, ConfigDict, DefaultScope
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, TASK_UTILS, Registry

from mmhand.engine.checkpoints import FORMAT_VERSION, check_weights, describe_model, read_checkpoint
from mmhand.engine.memory import keep_freed_memory
from mmhand.engine.precision import Precision, uses_bf16
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.recipes.data import load_config, with_classes
from mmhand.recipes.pretrained import skip_initial_weights
from mmhand.recipes.walking import walk

SCOPES = {"mmdet": "detector", "mmaction": "recogniser"}

# SlowFast's pathways and mmcv's NMS are named in `type`, but are in no registry.
_NOT_BUILT = ("resnet3d", "nms", "soft_nms")
# This registered part passes one of its settings to `eval`.
_RUNS_ITS_SETTINGS = ("CameraMotionCompensation",)


class LoadedModel(NamedTuple):
    """`pipeline` is the config of the test pipeline, and `labels` the training set's metainfo."""

    model: Any
    scope: str
    pipeline: list[dict[str, Any]]
    labels: dict[str, Any]
    path: str
    bf16: bool

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def classes(self) -> list[str]:
        return [str(name) for name in self.labels["classes"]]

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)


def _is_registered(name: Any, scope: str, root: Registry) -> bool:
    """Unlike ``Registry.get``, which would import any dotted name, such as ``os.system``."""
    owner, _, key = str(name).rpartition(".")
    if owner not in ("", "mmhand", *SCOPES) or not key.isidentifier() or key in _RUNS_ITS_SETTINGS:
        return False
    registries = vars(import_module(f"{owner or scope}.registry")).values()
    own = next((r for r in registries if isinstance(r, Registry) and r.parent is root), root)
    own.import_from_location()
    if owner == "mmhand":
        import_module("mmhand.detection" if scope == "mmdet" else "mmhand.recognition")
    return key in own.module_dict or (not owner and key in root.module_dict)


def _check_types(model: dict[str, Any], scope: str, path: PathLike) -> None:
    for place, part in walk(model, "model"):
        if part.get("_scope_") not in (None, scope):
            raise InputError(f"{path}: its {place} asks for the package {part['_scope_']!r}")
        name = part.get("type")
        if name is None or name in _NOT_BUILT:
            continue
        if not any(_is_registered(name, scope, root) for root in (MODELS, TASK_UTILS)):
            raise InputError(
                f"{path}: its {place} is a {name!r}, which is not registered. If that is your "
                "own part, import its module first, or give the config."
            )


def _description(
    checkpoint: dict[str, Any], config: Config | PathLike | None, path: PathLike
) -> dict[str, Any]:
    if config is not None:
        cfg = config if isinstance(config, Config) else load_config(config)
        return describe_model(with_classes(cfg, checkpoint["meta"]["dataset_meta"]))
    description = checkpoint["meta"].get("mmhand")
    if not isinstance(description, dict):
        raise InputError(
            f"{path}: does not describe its model, as mmhand's checkpoints do; give its config"
        )
    if description.get("format_version") != FORMAT_VERSION:
        found = description.get("format_version")
        raise InputError(f"{path}: its format is {found}, and this mmhand reads {FORMAT_VERSION}")
    return description


def load_model(
    weights: PathLike,
    config: Config | PathLike | None = None,
    *,
    device: str | None = None,
    precision: Precision = "auto",
) -> LoadedModel:
    """`config` is for a checkpoint that does not describe itself. Nothing is downloaded."""
    checkpoint = read_checkpoint(weights)
    labels = checkpoint["meta"].get("dataset_meta") or {}
    if not labels.get("classes"):
        raise InputError(f"{weights}: has no class names")
    description = _description(checkpoint, config, weights)
    scope, model_cfg = description.get("scope"), ConfigDict(description.get("model") or {})
    if scope not in SCOPES or not model_cfg or not description.get("pipeline"):
        raise InputError(f"{weights}: is neither a detector nor a recogniser with a test pipeline")
    skip_initial_weights(model_cfg)
    for _, part in walk(model_cfg):
        if "init_cfg" in part:  # for training alone, with types of its own
            part["init_cfg"] = None
    if config is None:
        _check_types(model_cfg, scope, weights)
    with DefaultScope.overwrite_default_scope(scope):
        model = revert_sync_batchnorm(MODELS.build(model_cfg))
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
    if target.type == "cpu":
        keep_freed_memory()
    # A stock model may round its boxes in bf16.
    bf16 = str(model_cfg["type"]).startswith("mmhand.") and uses_bf16(precision, target)
    return LoadedModel(model, scope, description["pipeline"], labels, str(weights), bf16)


def pipeline_step(loaded: LoadedModel, name: str) -> dict[str, Any] | None:
    """The arguments of the test pipeline's step of that type."""
    step = next((step for step in loaded.pipeline if step.get("type") == name), None)
    return (
        None
        if step is None
        else {key: value for key, value in step.items() if key not in ("type", "_scope_")}
    )
