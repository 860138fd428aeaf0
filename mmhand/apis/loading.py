"""Builds a trained model and its test pipeline from the checkpoint alone."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config, ConfigDict, DefaultScope
from mmengine.dataset import Compose, pseudo_collate
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS
from torch import Tensor

from mmhand.apis.descriptions import description_for_predicting
from mmhand.apis.shared_frames import WINDOWS_PER_BATCH, with_features
from mmhand.apis.trained import TrainedModel
from mmhand.engine.checkpoints import check_weights, read_checkpoint
from mmhand.engine.precision import Precision, uses_bf16
from mmhand.errors import InputError
from mmhand.files import PathLike
from mmhand.media.fingerprint import fingerprint
from mmhand.pipelines.clip_steps import SampleClip
from mmhand.pipelines.image_steps import frame_info
from mmhand.pipelines.step import Results
from mmhand.recipes.config_files import load_config
from mmhand.results.frame_labels import Labelled

_CLIP_BYTES_PER_BATCH = 2**24
# On a CPU, small frames cost less in arithmetic than in calls, so several go at once.
_FRAMES_PER_BATCH, _FRAME_BYTES_PER_BATCH = 16, 2**19


def _batches(packed: Iterable[Results], most: int, most_bytes: float) -> Iterator[Results]:
    batch: list[Results] = []
    for each in packed:
        batch.append(each)
        if len(batch) == most or len(batch) * each["inputs"].nbytes >= most_bytes:
            yield pseudo_collate(batch)
            batch = []
    if batch:
        yield pseudo_collate(batch)


@dataclass(kw_only=True)
class LoadedModel(TrainedModel):
    bf16: bool

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def labels_frames(self) -> bool:
        return getattr(self.model, "labels_frames", False)

    def run(self, function: Callable[..., Any], *inputs: Any) -> Any:
        """With no gradients, and in the model's precision."""
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self.bf16):
            return function(*inputs)

    def packed_frame(self, frame: np.ndarray) -> Results:
        return self.pipeline(frame_info(frame))

    def detect(self, frames: Iterable[np.ndarray], batch_size: int | None) -> Iterator[Any]:
        from mmhand.detection.shape_groups import step_by_shape

        limits: tuple[int, float] = batch_size or 1, np.inf
        if not batch_size and self.device.type == "cpu":
            limits = _FRAMES_PER_BATCH, _FRAME_BYTES_PER_BATCH
        for batch in _batches(map(self.packed_frame, frames), *limits):
            yield from self.run(step_by_shape, self.model.test_step, batch)

    def _with_shared_features(self, packed: Iterable[Results]) -> Iterator[list[Any]]:
        model = self.model

        def encode(frames: np.ndarray) -> Tensor:
            data = model.data_preprocessor({"inputs": [torch.from_numpy(frames)]}, False)
            return self.run(model.frame_features, data["inputs"])

        windows = (
            (each["data_samples"], each["data_samples"].frame_inds.tolist(), each["inputs"].numpy())
            for each in packed
        )
        for batch in with_features(windows, encode, lambda _, size: size >= _CLIP_BYTES_PER_BATCH):
            features = torch.stack([frame for _, window in batch for frame in window])
            samples = model.data_preprocessor.cast_data([sample for sample, _ in batch])
            yield self.run(model.predict_from, features, samples)

    def score_windows(self, windows: Iterable[Results]) -> Iterator[np.ndarray]:
        packed = map(self.pipeline, windows)
        takes_images = getattr(self.model, "takes", "") == "images"
        if takes_images and any(isinstance(step, SampleClip) for step in self.pipeline.transforms):
            scored = self._with_shared_features(packed)
        else:
            batches = _batches(packed, WINDOWS_PER_BATCH, _CLIP_BYTES_PER_BATCH)
            scored = (self.run(self.model.test_step, batch) for batch in batches)
        return (sample.pred_score.float().cpu().numpy() for batch in scored for sample in batch)

    def label_frames(self, recording: Results) -> Labelled:
        (sample,) = self.run(self.model.test_step, pseudo_collate([self.pipeline(dict(recording))]))
        return Labelled(sample.edges_s, sample.scores, sample.segments)

    def video_sample(self, scores: np.ndarray, label: int) -> Any:
        from mmaction.structures import ActionDataSample

        sample = ActionDataSample().set_pred_score(torch.from_numpy(scores).float())
        return sample.set_pred_label(label)


def load_model(
    weights: PathLike,
    config: Config | PathLike | None = None,
    *,
    device: str | None = None,
    precision: Precision = "auto",
) -> LoadedModel:
    """A `config` takes the place of the checkpoint's description. Nothing is downloaded.

    The `precision` "auto" is the one that `mmhand test` uses.
    """
    checkpoint = read_checkpoint(weights)
    labels = checkpoint["meta"].get("dataset_meta") or {}
    if not labels.get("classes"):
        raise InputError(f"{weights}: has no class names")
    cfg = config if config is None or isinstance(config, Config) else load_config(config)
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
        model=model,
        scope=description["scope"],
        pipeline=pipeline,
        steps=description["pipeline"],
        labels=labels,
        path=str(weights),
        bf16=bf16,
        identity=identity.hexdigest(),
    )
