"""What both wings need from the runner. Importing this package registers its parts."""

from mmhand.engine.checkpoint_hook import SafeCheckpointHook
from mmhand.engine.hooks import CpuMemoryHook, EpochSeedHook, FiniteLossHook, keep_torch_seed
from mmhand.engine.optimizer import MergedGroupsConstructor
from mmhand.engine.precision import PrecisionHook
from mmhand.engine.weight_sources import load_from_hub

__all__ = [
    "CpuMemoryHook",
    "EpochSeedHook",
    "FiniteLossHook",
    "MergedGroupsConstructor",
    "PrecisionHook",
    "SafeCheckpointHook",
    "keep_torch_seed",
    "load_from_hub",
]
