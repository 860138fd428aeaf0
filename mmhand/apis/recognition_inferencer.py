"""A trained recogniser, slid over videos of any length."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmaction.registry import TRANSFORMS as HOST_TRANSFORMS
from mmaction.structures import ActionDataSample
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mmhand.apis.inferencer import Inferencer, unique_stems
from mmhand.apis.loading import pipeline_step
from mmhand.apis.videos import VideoOptions, open_source
from mmhand.errors import InputError
from mmhand.files import PathLike, write_json
from mmhand.media.poses import Poses
from mmhand.media.video import Video, frame_rate
from mmhand.motion.features import joint_features
from mmhand.recognition import HTTRecognizer, MotionPriors, SampleClip
from mmhand.results.result_files import rounded
from mmhand.results.segments import Segment, action_segments, hand_in_view
from mmhand.results.sources import Source, find_sources

_STEPS_PER_WINDOW = 8
_WINDOWS_PER_BATCH = 16
_FRAMES_PER_BATCH = 32


class Timeline(NamedTuple):
    """(steps + 1,) times between steps, and (steps, classes) probabilities; 0 with no hand in view."""

    edges_s: np.ndarray
    scores: np.ndarray


class RecognitionInferencer(Inferencer):
    """Takes the argument names of mmdet's DetInferencer, and videos in place of images."""

    scope = "mmaction"

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        sampling = pipeline_step(self.loaded, "mmhand.SampleClip")
        if not isinstance(self.model, HTTRecognizer) or sampling is None:
            raise InputError(
                f"{self.loaded.path}: only mmhand.HTTRecognizer can slide over a video"
            )
        self.sampling = SampleClip(**sampling)
        self.priors = self._motion_priors()
        decoding = pipeline_step(self.loaded, "mmhand.DecodeClip")
        self.sees_images, self.size = decoding is not None, (decoding or {}).get("size")

    def _motion_priors(self) -> MotionPriors:
        """The pipeline's own step, which may be a user's subclass."""
        kinds = {**HOST_TRANSFORMS.module_dict, "mmhand.MotionPriors": MotionPriors}
        for name in (str(step.get("type")) for step in self.loaded.pipeline):
            if isinstance(kind := kinds.get(name), type) and issubclass(kind, MotionPriors):
                return kind(**pipeline_step(self.loaded, name) or {})
        if self.model.with_neck:
            raise InputError(
                f"{self.loaded.path}: its priors are not registered; import their module first"
            )
        return MotionPriors()

    def frames_used(self, video: Video | None, poses: Poses) -> tuple[np.ndarray, np.ndarray]:
        """The indices and times of the frames, or the poses, that the model looks at."""
        if self.sees_images and video is None:
            raise InputError(f"{self.loaded.path}: needs the video, not only its poses")
        times_s = video.timestamps_s if self.sees_images and video else poses.timestamps_s
        indices = np.arange(0, len(times_s), self.sampling.stride(frame_rate(times_s)))
        return indices, times_s[indices]

    def _features(self, video: Video, indices: np.ndarray) -> Iterator[Tensor]:
        frames = video.frames(indices, size=self.size)
        while batch := list(itertools.islice(frames, _FRAMES_PER_BATCH)):
            with self.loaded.autocast():
                features = self.model.frame_features(
                    torch.from_numpy(np.stack(batch)).to(self.loaded.device)
                )
            yield from features

    def _probabilities(self, features: list[Tensor], stretches: list[Poses]) -> np.ndarray:
        lengths = torch.tensor([len(each) for each in features])
        real = torch.arange(int(lengths.max())) < lengths[:, None]
        buffers = torch.from_numpy(np.stack([self.priors.buffers(each) for each in stretches]))
        device = self.loaded.device
        with self.loaded.autocast():
            features = (
                features
                if self.sees_images
                else [self.model.frame_features(f.to(device)) for f in features]
            )
            padded = pad_sequence(features, batch_first=True)
            logits = self.model.encode_clips(padded, real.to(device), buffers.to(device))["logits"]
        return logits.softmax(1).cpu().numpy()

    @torch.inference_mode()
    def slide(
        self, video: Video | None, poses: Poses, on_frame: Callable[[], None] = lambda: None
    ) -> Timeline:
        """Score overlapping windows. Each frame goes through the backbone once."""
        indices, times_s = self.frames_used(video, poses)
        length = min(self.sampling.clip_length, len(indices))
        hop = math.ceil(length / _STEPS_PER_WINDOW)
        edges_s = np.append(times_s[::hop], (video or poses).duration_s)
        votes, weights = np.zeros((len(edges_s) - 1, len(self.classes))), np.zeros(len(edges_s) - 1)
        features = (
            self._features(video, indices) if self.sees_images and video else itertools.repeat(None)
        )

        def windows() -> Iterator[tuple[int, Tensor, Poses]]:
            recent: deque[Any] = deque(maxlen=length)
            for stop, feature in zip(range(1, len(indices) + 1), features):
                recent.append(feature)
                on_frame()
                if (first := stop - length) < 0 or (first % hop and stop < len(indices)):
                    continue
                stretch = poses.between(
                    times_s[first], times_s[stop - 1] + 1 / (video or poses).fps
                )
                if not hand_in_view(stretch):
                    continue
                if self.sees_images:
                    yield first, torch.stack(list(recent)), stretch
                else:
                    yield (
                        first,
                        torch.from_numpy(joint_features(poses[indices[first:stop]])),
                        stretch,
                    )

        pending = windows()
        while batch := list(itertools.islice(pending, _WINDOWS_PER_BATCH)):
            firsts, inputs, stretches = map(list, zip(*batch))
            for first, probabilities in zip(firsts, self._probabilities(inputs, stretches)):
                steps = np.arange(first // hop, (first + length - 1) // hop + 1)
                # A window says most about its middle.
                weight = np.hanning(len(steps) + 2)[1:-1]
                votes[steps] += weight[:, None] * probabilities
                weights[steps] += weight
        return Timeline(edges_s, votes / np.maximum(weights, 1e-9)[:, None])

    def segments(self, timeline: Timeline, poses: Poses, score_threshold: float) -> list[Segment]:
        return list(action_segments(*timeline, self.classes, poses, score_threshold))

    def _predict(self, source: Source, options: VideoOptions, threshold: float) -> ActionDataSample:
        video, poses = open_source(source, options, needs_poses=True)
        assert poses is not None
        timeline = self.slide(video, poses)
        total = timeline.scores.sum(0)
        sample = ActionDataSample(metainfo={"filename": str(source.path)})
        sample.set_metainfo({"segments": self.segments(timeline, poses, threshold)})
        sample.set_pred_score(torch.from_numpy(total / max(total.sum(), 1e-9)).float())
        return sample.set_pred_label(int(total.argmax()) if total.any() else -1)

    def __call__(
        self,
        inputs: PathLike | Sequence[PathLike],
        *,
        pred_score_thr: float = 0.5,
        return_datasamples: bool = True,
        print_result: bool = False,
        out_dir: PathLike = "",
        no_save_pred: bool = True,
        poses: PathLike | None = None,
        pose_model: PathLike | None = None,
    ) -> dict[str, list[Any]]:
        """`inputs` is a video, a pose file, a folder or a list.

        Poses come from beside the video or from the folder `poses`, and are otherwise
        estimated. Returns ``predictions``: for each video an ActionDataSample (or a dict) with
        the whole video's ``pred_score`` and ``pred_label`` (-1 if no hand was seen), and its
        ``segments``.
        """
        paths = [Path(each) for each in (inputs if isinstance(inputs, list | tuple) else [inputs])]  # type: ignore[arg-type]
        sources = find_sources(
            paths, Path(out_dir), stills="frames", pose_folders=[Path(poses)] if poses else []
        )
        records = unique_stems([source.path for source in sources], Path(out_dir, "preds"), ".json")
        predictions = []
        for source in self._tracked(sources):
            sample = self._predict(source, VideoOptions(pose_model=pose_model), pred_score_thr)
            plain = {"label": int(sample.pred_label), "scores": sample.pred_score.tolist()}
            plain["segments"] = rounded(sample.segments)
            predictions.append(sample if return_datasamples else plain)
            if out_dir and not no_save_pred:
                write_json(next(records), plain)
            if print_result:
                print(plain["segments"])
        return {"predictions": predictions, "visualization": []}
