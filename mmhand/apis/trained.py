"""What the inferencers need of a trained model, whether it is a checkpoint or an exported graph."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.pipelines.step import Results
from mmhand.results.frame_labels import Labelled

if TYPE_CHECKING:
    from mmengine import Config

    from mmhand.engine.precision import Precision

SCOPES = {"mmdet": "detector", "mmaction": "recogniser"}


@dataclass(kw_only=True)
class TrainedModel(ABC):
    """`model` is a torch module or ONNX Runtime's session, `steps` the config of `pipeline`, and
    `labels` the training set's metainfo. `identity` is equal for two that give the same answers.
    """

    model: Any
    scope: str
    pipeline: Any
    steps: list[dict[str, Any]]
    labels: dict[str, Any]
    path: str
    identity: str

    @property
    def classes(self) -> list[str]:
        return [str(name) for name in self.labels["classes"]]

    @property
    def sees_video(self) -> bool:
        return any("video" in getattr(step, "needs", ()) for step in self.pipeline.transforms)

    @property
    @abstractmethod
    def labels_frames(self) -> bool:
        """Whether it takes a whole recording, and not a clip."""

    @abstractmethod
    def detect(self, frames: Iterable[np.ndarray], batch_size: int | None) -> Iterator[Any]:
        """A sample with ``pred_instances`` for each RGB frame. None chooses the batch's size."""

    @abstractmethod
    def score_windows(self, windows: Iterable[Results]) -> Iterator[np.ndarray]:
        """(classes,) probabilities for each, in order. They are what a pipeline starts from."""

    @abstractmethod
    def label_frames(self, recording: Results) -> Labelled: ...

    @abstractmethod
    def video_sample(self, scores: np.ndarray, label: int) -> Any:
        """A sample with these as its ``pred_score`` and ``pred_label``."""


def open_model(
    weights: PathLike,
    config: "Config | PathLike | None" = None,
    device: str | None = None,
    precision: "Precision" = "auto",
) -> TrainedModel:
    """An ``.onnx`` file loads neither torch nor OpenMMLab."""
    if Path(weights).suffix.lower() != ".onnx":
        from mmhand.apis.loading import load_model

        return load_model(weights, config, device=device, precision=precision)
    if config is not None or precision == "bf16":
        raise InputError(f"{weights}: an exported model takes no config, and runs in fp32")
    from mmhand.apis.exported import load_exported

    return load_exported(Path(weights), device)
