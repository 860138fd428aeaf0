"""The names under which a config asks for published weights."""

from typing import Any

from mmengine.config.utils import _get_cfg_metainfo
from mmengine.runner import CheckpointLoader
from mmengine.utils import get_installed_path

from mmhand.engine.plain_loading import safe_load

HUB_PREFIX = "hf://"


@CheckpointLoader.register_scheme(prefixes=HUB_PREFIX, force=True)
def load_from_hub(filename: str, map_location: Any = None) -> dict[str, Any]:
    """``hf://owner/name`` is that Hugging Face repository's ``model.safetensors``.

    A copy in the cache is used without asking the hub, so that all of a table's runs start alike.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    name = filename.removeprefix(HUB_PREFIX), "model.safetensors"
    cached = try_to_load_from_cache(*name)
    return safe_load(cached if isinstance(cached, str) else hf_hub_download(*name))


@CheckpointLoader.register_scheme(prefixes=("mmdet::", "mmaction::"), force=True)
def load_from_metafile(filename: str, map_location: Any = None) -> dict[str, Any]:
    """``mmdet::CONFIG`` is the checkpoint that the host's metafile lists for that config."""
    return CheckpointLoader.load_checkpoint(published_url(filename), map_location)


def published_url(source: str) -> str:
    """The address behind ``mmdet::CONFIG``; any other source is its own."""
    host, marked, config = source.partition("::")
    if not marked:
        return source
    return _get_cfg_metainfo(get_installed_path(host), config)["Weights"]
