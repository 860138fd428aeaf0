"""The one reading of what a checkpoint says of itself. That is data, and never code."""

import copy
import logging
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any

from mmengine import Config, DefaultScope
from mmengine.registry import MODELS, TASK_UTILS, TRANSFORMS, Registry

from mmhand.apis.trained import SCOPES
from mmhand.engine.checkpoints import FORMAT_VERSION, describe_model
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.recipes.data import with_classes, with_classes_of
from mmhand.recipes.described import Description, differences, runnable, with_description
from mmhand.recipes.pipelines import adapt_pipelines, adapted_pipeline
from mmhand.recipes.running import start_from
from mmhand.recipes.walking import walk

# These are named in `type`, but are in no registry: their owners look them up in a list.
_NOT_BUILT = ("resnet3d", "resnet2d", "nms", "soft_nms", "AvgConsensus", "RoIAlign", "RoIPool")
# This registered part passes one of its settings to `eval`.
_RUNS_ITS_SETTINGS = ("CameraMotionCompensation",)

_log = logging.getLogger(__name__)


def _is_registered(name: str, scope: str, root: Registry) -> bool:
    """Unlike ``Registry.get``, which would import any dotted name, such as ``os.system``."""
    owner, _, key = name.rpartition(".")
    if owner not in ("", "mmhand", *SCOPES) or not key.isidentifier() or key in _RUNS_ITS_SETTINGS:
        return False
    registries = vars(import_module(f"{owner or scope}.registry")).values()
    own = next((r for r in registries if isinstance(r, Registry) and r.parent is root), root)
    own.import_from_location()
    if owner == "mmhand":
        for wing in ("detection",) if scope == "mmdet" else ("timeline", "recognition"):
            if key not in own.module_dict:
                import_module(f"mmhand.{wing}")
    return key in own.module_dict or (not owner and key in root.module_dict)


def _is_library_backbone(name: str) -> bool:
    """mmaction2 builds a backbone of these names without a registry."""
    library, _, model = name.partition(".")
    if library == "timm" and ":" not in model:  # `hf-hub:` would fetch another description
        return import_module("timm").is_model(model)
    return library == "torchvision" and model in import_module("torchvision.models").list_models()


def _types(description: Description) -> list[tuple[str, str]]:
    """Each name that a registry would be asked for, with its place."""
    return [
        (place, str(value))
        for key in ("model", "pipeline")
        for place, part in walk(description[key], key)
        for setting, value in part.items()
        # Some parts build another from a setting such as `resize_type`.
        if (setting == "type" and value) or (str(setting).endswith("_type") and "." in str(value))
    ]


def _check_types(description: Description, path: PathLike, trusted: Collection[str]) -> None:
    scope = description["scope"]
    for place, part in walk([description["model"], description["pipeline"]]):
        if part.get("_scope_") not in (None, scope):
            raise InputError(f"{path}: its {place} asks for the package {part['_scope_']!r}")
    for place, name in _types(description):
        roots = [TRANSFORMS] if place.startswith("pipeline") else [MODELS, TASK_UTILS]
        if name in _NOT_BUILT or name in trusted or _is_library_backbone(name):
            continue
        if not any(_is_registered(name, scope, root) for root in roots):
            raise InputError(
                f"{path}: its {place} is a {name!r}, which is not registered. If that is your "
                "own part, give the config that imports it with --config, or import its module."
            )


def build_step(step: dict[str, Any], scope: str, path: PathLike) -> Any:
    """One step of the pipeline that the file at `path` describes."""
    _check_types({"scope": scope, "model": {}, "pipeline": [step]}, path, ())
    with DefaultScope.overwrite_default_scope(scope):
        return TRANSFORMS.build(step)


def _is_whole(description: Any) -> bool:
    kinds = {"scope": str, "model": dict, "pipeline": list | tuple}
    has_all = isinstance(description, dict) and all(
        isinstance(description.get(key), kind) and description[key] for key, kind in kinds.items()
    )
    return has_all and description["scope"] in SCOPES


def _own_description(checkpoint: dict[str, Any], path: PathLike) -> Description | None:
    description = checkpoint["meta"].get("mmhand")
    if isinstance(description, dict) and description.get("format_version") != FORMAT_VERSION:
        found = description.get("format_version")
        raise InputError(f"{path}: its format is {found}, and this mmhand reads {FORMAT_VERSION}")
    return description if _is_whole(description) else None


def _require_same_kind(own: Description | None, cfg: Config, path: PathLike) -> None:
    if own and own["scope"] != cfg.get("default_scope"):
        raise InputError(f"{path}: is a {SCOPES[own['scope']]}, and the config is not")


def _for_our_input(description: Description) -> Description:
    steps = adapted_pipeline(description["pipeline"], description["scope"], description["model"])
    return runnable({**description, "pipeline": steps})


def _say(path: PathLike, title: str, lines: list[str]) -> None:
    if lines:
        _log.warning("%s: %s:\n    %s", path, title, "\n    ".join(lines))


def description_for_predicting(
    checkpoint: dict[str, Any], path: PathLike, cfg: Config | None
) -> Description:
    """The checkpoint's own, or that of `cfg`, whose differences are then printed."""
    own = _own_description(checkpoint, path)
    if cfg is None:
        if own is None:
            raise InputError(
                f"{path}: does not describe its model and test pipeline, as mmhand's checkpoints "
                "do; give its config with --config"
            )
        _check_types(own := _for_our_input(own), path, ())
        return own
    _require_same_kind(own, cfg, path)
    asked = describe_model(with_classes(cfg, checkpoint["meta"]["dataset_meta"]))
    if not _is_whole(asked):
        raise InputError(
            f"{cfg.filename}: is neither a detector nor a recogniser with a test pipeline"
        )
    asked = _for_our_input(asked)
    _say(path, "run as its config says", differences(asked, _for_our_input(own)) if own else [])
    return asked


def config_for_testing(
    cfg: Config,
    checkpoint: dict[str, Any],
    path: PathLike,
    change: Callable[[Config], Config] | None,
    as_config: bool,
) -> Config:
    """`cfg` with the checkpoint's classes, model and test pipeline, and then the user's `change`."""
    cfg = trained = with_classes_of(cfg, checkpoint, path)
    if own := _own_description(checkpoint, path):
        _require_same_kind(own, cfg, path)
        trained = with_description(cfg, own)
        if not as_config:
            trusted = {name for _, name in _types(describe_model(cfg))}
            _check_types(describe_model(trained), path, trusted)
            title = "tested as it was trained; --as-config would take the config's settings"
            _say(path, title, differences(trained, cfg))
    cfg = cfg if as_config else trained
    cfg = with_classes_of(change(copy.deepcopy(cfg)) if change else cfg, checkpoint, path)
    adapt_pipelines(cfg)
    _say(path, "changed as asked", differences(cfg, trained) if own else [])
    start_from(cfg, path, resume=False)
    return cfg
