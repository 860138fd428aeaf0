"""What mmcv's BaseTransform is to a pipeline, without importing mmcv."""

from abc import ABC, abstractmethod
from typing import Any

from mmhand.annotations.measured_poses import clip_poses
from mmhand.media.poses import Poses

Results = dict[str, Any]


class Step(ABC):
    def __call__(self, results: Results) -> Results:
        return self.transform(results)

    @abstractmethod
    def transform(self, results: Results) -> Results: ...


def poses_of(results: Results) -> Poses:
    """An inferencer has them open."""
    return results["poses"] if "poses" in results else clip_poses(results["clip"])
