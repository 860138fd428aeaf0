"""Keeps a frozen backbone's features on disk, so that each picture passes through it once."""

import hashlib
import logging
import os
from collections.abc import Iterable
from contextlib import suppress

import torch
from mmengine.logging import print_log
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from mmhand.files import atomic_path, feature_folder

_SUFFIX = ".safetensors"


def tensor_digest(tensors: Iterable[Tensor], salt: str = "") -> str:
    """Equal only for equal shapes and values."""
    digest = hashlib.sha256(salt.encode())
    for tensor in tensors:
        digest.update(repr(tuple(tensor.shape)).encode())
        digest.update(tensor.detach().float().cpu().contiguous().numpy().data)
    return digest.hexdigest()


class FeatureStore:
    """One file for each key, in mmhand's cache folder. It holds no features in memory.

    At the limit, the files that this run has not used go, the longest unused first. Its own
    stay: an epoch reads them all in turn, so each would be deleted just before it is needed.
    """

    def __init__(self, max_bytes: int) -> None:
        self.folder, self._max_bytes = feature_folder("features"), max_bytes
        found = []
        for path in self.folder.glob(f"*{_SUFFIX}"):
            with suppress(OSError):  # another run may be clearing it away
                found.append((path.stat(), path))
        found.sort(key=lambda each: -each[0].st_mtime_ns)
        self._unused = {path: status.st_size for status, path in found}
        self._bytes, self._is_full = sum(self._unused.values()), False

    def get(self, key: str) -> Tensor | None:
        """None also for a file that is damaged."""
        path = self.folder / f"{key}{_SUFFIX}"
        try:
            features = load(path.read_bytes())["features"]
        except (OSError, SafetensorError, KeyError):
            return None
        if self._unused.pop(path, None):
            with suppress(OSError):
                os.utime(path)
        return features

    def put(self, key: str, features: Tensor) -> None:
        if self._is_full:
            return
        content = save({"features": features.cpu().contiguous()})
        try:
            while self._unused and self._bytes + len(content) > self._max_bytes:
                path, size = self._unused.popitem()
                path.unlink(missing_ok=True)
                self._bytes -= size
            if self._bytes + len(content) > self._max_bytes:
                raise OSError(0, "it is at its limit, model.backbone.cache_gb")
            with atomic_path(self.folder / f"{key}{_SUFFIX}") as partial:
                partial.write_bytes(content)
            self._bytes += len(content)
        except OSError as error:
            self._is_full = True
            cause = f"{self.folder}: takes no more features ({error.strerror})"
            print_log(f"{cause}, so the rest are computed each time", "current", logging.WARNING)


def autocast_state(device: torch.device) -> str:
    """The type in which a layer would now compute there."""
    probe = torch.zeros(1, 1, device=device)
    return str(torch.nn.functional.linear(probe, probe).dtype)
