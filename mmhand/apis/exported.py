"""Runs an exported graph with its checkpoint's answers, and with neither torch nor OpenMMLab."""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from mmhand.apis.onnx_files import FEATURES, open_session, read_description, split_at_features
from mmhand.apis.shared_frames import with_features
from mmhand.apis.trained import TrainedModel
from mmhand.errors import InputError
from mmhand.pipelines import clip_steps, track_steps
from mmhand.pipelines.image_steps import Resize, frame_info
from mmhand.pipelines.step import Results
from mmhand.results.frame_labels import FrameLabeller, Labelled

_CLIP_STEPS = (clip_steps.OpenClip, clip_steps.SampleClip, clip_steps.DecodeClip)
_POSE_STEPS = (clip_steps.LoadJoints, clip_steps.MotionPriors)
_TRACK_STEPS = (track_steps.LoadTracks, track_steps.ResampleClip)
_OUR_STEPS = {f"mmhand.{each.__name__}": each for each in _CLIP_STEPS + _POSE_STEPS + _TRACK_STEPS}
# These only load files and labels, or make tensors.
_IDLE_STEPS = {"LoadImageFromFile", "LoadImage", "LoadAnnotations"}
_IDLE_STEPS |= {"PackDetInputs", "PackClipInputs", "PackTracks"}
# For a file that does not say.
_MAX_DETECTIONS = 300
_SAME_SHAPE = 0.02


class PlainSample(SimpleNamespace):
    """Stands in for MMEngine's data samples. It has their attributes, as NumPy arrays."""

    def set_metainfo(self, values: dict[str, Any]) -> None:
        vars(self).update(values)

    def items(self) -> Iterable[tuple[str, Any]]:
        return vars(self).items()


@dataclass
class _Pipeline:
    transforms: list[Any]

    def __call__(self, results: Results) -> Results:
        return functools.reduce(lambda done, step: step(done), self.transforms, dict(results))


def _built(step: dict[str, Any], scope: str, path: Path) -> Any:
    settings = {key: value for key, value in step.items() if key not in ("type", "_scope_")}
    if step["type"] in _OUR_STEPS:
        return _OUR_STEPS[step["type"]](**settings)
    is_plain_resize = step["type"] == "Resize" and settings.keys() <= {"scale", "keep_ratio"}
    if scope == "mmdet" and is_plain_resize:
        return Resize(**settings)
    try:
        from mmhand.apis.descriptions import build_step
    except ImportError:
        cause = f"its step {step['type']} needs torch and OpenMMLab, which are not installed"
        raise InputError(f"{path}: {cause}") from None
    return build_step(step, scope, path)


def _padded(rows: Any, length: int) -> np.ndarray:
    rows = np.asarray(rows)
    return np.pad(rows, [(0, length - len(rows))] + [(0, 0)] * (rows.ndim - 1))


@dataclass(kw_only=True)
class ExportedModel(TrainedModel):
    """`settings` is the file's ``preprocessing``. `halves` are a recogniser's backbone and the rest."""

    settings: dict[str, Any]
    halves: Sequence[Any] = ()

    @property
    def labels_frames(self) -> bool:
        return "change_costs" in self.settings

    def _fitted(self, image: np.ndarray) -> np.ndarray:
        """To the size of a graph that takes only one."""
        size, own = self.model.get_inputs()[0].shape[2:0:-1], image.shape[1::-1]
        if not isinstance(size[0], int):
            return image
        if abs(own[0] / own[1] * size[1] / size[0] - 1) > _SAME_SHAPE:
            raise InputError(
                "{}: takes only frames of the shape {}x{}, and not {}x{}; export it again, "
                "without --size".format(self.path, *size, *own)
            )
        return cv2.resize(image, size)

    def detect(self, frames: Iterable[np.ndarray], batch_size: int | None) -> Iterator[Any]:
        for frame in frames:
            done = self.pipeline(frame_info(frame))
            image = self._fitted(np.asarray(done["img"], np.uint8))
            rgb = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
            try:
                (boxes,), (scores,) = self.model.run(None, {"image": rgb[None]})
            except Exception as error:  # ONNX Runtime's errors have no common class
                size = "{1}x{0}".format(*frame.shape)
                raise InputError(f"{self.path}: cannot run on a frame of {size}: {error}") from None
            count = self.settings.get("max_detections", _MAX_DETECTIONS)
            best = np.argsort(-scores, None, kind="stable")[:count]
            places, labels = np.unravel_index(best, scores.shape)
            size_px = np.tile(image.shape[1::-1], 2)
            scale = np.tile(
                done.get("scale_factor", (1, 1)) / np.array(done["img"].shape[1::-1]), 2
            )
            corners = (boxes[places].clip(0, size_px) / size_px / scale).astype(np.float32)
            found = PlainSample(bboxes=corners, scores=scores[places, labels], labels=labels)
            yield PlainSample(pred_instances=found)

    def _clip_scores(self, session: Any, frames: Any, done: Results) -> np.ndarray:
        """A window's clips vote with their mean."""
        names, length, votes = (
            [i.name for i in session.get_inputs()],
            self.settings["clip_length"],
            [],
        )
        clips = np.split(np.asarray(frames), np.cumsum(done["clip_lengths"])[:-1])
        for index, clip in enumerate(clips):
            feed = {names[0]: _padded(clip, length), "real": np.arange(length) < len(clip)}
            if "motion_buffers" in names:
                feed["motion_buffers"] = np.asarray(done["motion_buffers"], np.float32)[[index]]
            votes.append(session.run(None, feed)[0][0])
        return np.mean(votes, 0)

    def score_windows(self, windows: Iterable[Results]) -> Iterator[np.ndarray]:
        packed, length = map(self.pipeline, windows), self.settings["clip_length"]
        if not self.halves:
            for done in packed:
                if "tracks" in done:
                    yield self.model.run(None, {"tracks": done["tracks"]})[0][0]
                else:
                    yield self._clip_scores(self.model, done.get("imgs", done.get("joints")), done)
            return

        def encode(frames: np.ndarray) -> Iterator[np.ndarray]:
            for part in np.split(frames, range(length, len(frames), length)):
                yield from self.halves[0].run([FEATURES], {"frames": _padded(part, length)})[0]

        clips = (
            (done, done["frame_inds"].tolist(), np.asarray(done.pop("imgs"))) for done in packed
        )
        for batch in with_features(clips, encode, lambda count, _: count >= length):
            yield from (self._clip_scores(self.halves[1], each, done) for done, each in batch)

    def label_frames(self, recording: Results) -> Labelled:
        settings = {**self.settings, "classes": self.classes}
        labeller = FrameLabeller(
            **{each.name: settings[each.name] for each in fields(FrameLabeller)}
        )
        tracks, run = self.pipeline(recording)["tracks"], self.model.run
        return labeller.label(lambda rows: run(None, {"tracks": rows}), tracks, recording["poses"])

    def video_sample(self, scores: np.ndarray, label: int) -> PlainSample:
        return PlainSample(pred_score=scores.astype(np.float32), pred_label=np.array([label]))


def load_exported(path: Path, device: str | None) -> ExportedModel:
    try:
        session = open_session(graph := path.read_bytes(), device)
    except InputError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common class
        cause = getattr(error, "strerror", None) or "is not a readable ONNX file"
        raise InputError(f"{path}: {cause}") from None
    inputs = [each.name for each in session.get_inputs()]
    scope = "mmdet" if inputs == ["image"] else "mmaction"
    try:
        description = read_description(session, path)
        settings, labels = description["preprocessing"], {"classes": description["classes"]}
        steps = [s for s in settings["pipeline"] if s["type"].rpartition(".")[2] not in _IDLE_STEPS]
        pipeline = _Pipeline([_built(step, scope, path) for step in steps])
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its metadata is damaged ({error!r})") from None
    halves = split_at_features(graph, inputs) if inputs[0] == "frames" else None
    return ExportedModel(
        model=session,
        halves=[open_session(half, device) for half in halves or ()],
        settings=settings,
        scope=scope,
        pipeline=pipeline,
        steps=settings["pipeline"],
        labels={**labels, **description.get("training_clips", {})},
        path=str(path),
        identity=hashlib.sha256(graph).hexdigest(),
    )
