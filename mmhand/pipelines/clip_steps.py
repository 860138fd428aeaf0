"""The clip pipeline: open, sample, perhaps reverse, decode, and compute the priors.

`OpenClip` and `DecodeClip` use the keys of mmaction2's DecordInit and DecordDecode, so stock
samplers and augmentations can stand between and after them.
"""

import multiprocessing
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from mmhand.annotations.memory_cache import MemoryCache
from mmhand.annotations.records import Clip
from mmhand.media.video import frames_between, open_video
from mmhand.motion import hand_priors, motion_buffers, tool_priors
from mmhand.motion.features import joint_features, skeleton_features
from mmhand.motion.rotation import Dominant, Joints
from mmhand.motion.skeleton import Method, check_choice
from mmhand.pipelines.step import Results, Step, poses_of

_KEPT_BYTES = 2**29


def clip_info(
    clip: Clip, metainfo: Mapping[str, Any], label: int = -1, opposite: int = -1
) -> dict[str, Any]:
    """What a pipeline starts from. -1 stands for a label that is not known."""
    objects, types = metainfo.get("objects", ()), metainfo.get("hand_types", ())
    in_use = [-1 if clip.objects is None else name in clip.objects for name in objects]
    return {
        "clip": clip,
        "clip_name": f"{clip.video} {clip.start_s:g}-{clip.end_s:g} s",
        "modality": "RGB",
        "label": label,
        "opposite_label": opposite,
        "objects": np.array(in_use, np.float32),
        "hand_types": [(*s[:2], types.index(s.name)) for s in clip.hand_types if s.name in types],
    }


def _video(results: Results) -> Any:
    if "video" in results:  # an inferencer has it open, and its poses too
        return results["video"]
    # In a loader's worker, the other cores are busy with other clips.
    threads = 1 if multiprocessing.current_process().daemon else 0
    return open_video(results["clip"].video, folder_fps=results["clip"].folder_fps, threads=threads)


class _Remembering(Step):
    """A data set meets the same few windows in every epoch, so it computes each one once."""

    def __init__(self) -> None:
        self._kept = MemoryCache[np.ndarray](_KEPT_BYTES, lambda array: array.nbytes)

    def once(self, results: Results, key: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
        return make() if "poses" in results else self._kept.get((results["clip"].poses, key), make)


class OpenClip(Step):
    """Finds the frames of ``clip`` in its video or, for a model that sees no images, its poses."""

    def __init__(self, source: Literal["video", "poses"] = "video") -> None:
        check_choice("source", source, ("video", "poses"))
        self.needs = {source}

    def transform(self, results: Results) -> Results:
        clip = results["clip"]
        source = _video(results) if "video" in self.needs else poses_of(results)
        frames = frames_between(source.timestamps_s, clip.start_s, clip.end_s)
        results.update(start_index=frames.start, total_frames=len(frames), avg_fps=source.fps)
        return {**results, "timestamps_s": source.timestamps_s}


class SampleClip(Step):
    """HTT's sampling. Training takes one clip at random, and testing covers the action.

    Args:
        clip_length: the most frames in a clip. A short action gives a short clip.
        frame_rate: frames taken a second; 15 is every second frame of the paper's videos.
        test_phases: testing covers the action this many times, each a little later.
        start_step: in a long action, a training clip starts at a multiple of this many frames.
            With fewer different clips, their joints and priors are computed less often.
    """

    def __init__(
        self,
        *,
        clip_length: int = 128,
        frame_rate: float = 15.0,
        test_mode: bool = False,
        test_phases: int = 2,
        start_step: int = 1,
    ) -> None:
        self.start_step = start_step
        self.clip_length, self.frame_rate = clip_length, frame_rate
        self.test_mode, self.test_phases = test_mode, test_phases

    def stride(self, fps: float) -> int:
        return max(round(fps / self.frame_rate), 1)

    def transform(self, results: Results) -> Results:
        stride, total = self.stride(results["avg_fps"]), results["total_frames"]
        if self.test_mode:
            count = 1 if results.get("one_phase") else self.test_phases
            phases = np.unique(np.arange(count) * stride // count)
            tracks = [np.arange(phase, total, stride) for phase in phases]
            starts = [(t, i) for t in tracks for i in range(0, len(t), self.clip_length)]
            clips = [track[start : start + self.clip_length] for track, start in starts]
        else:
            latest = max(total - 1 - (self.clip_length - 1) * stride, min(stride, total) - 1)
            start = np.random.randint(latest // self.start_step + 1) * self.start_step
            clips = [np.arange(start, total, stride)[: self.clip_length]]
        results["frame_inds"] = np.concatenate(clips) + results["start_index"]
        return {**results, "clip_lengths": [len(clip) for clip in clips]}


class TimeReversal(Step):
    """Plays a clip backwards and gives it the opposite label. One with no opposite is left alone.

    A mirror would negate both priors without being the opposite action; this is the honest flip.
    """

    def __init__(self, prob: float = 0.5) -> None:
        self.prob = prob

    def transform(self, results: Results) -> Results:
        if "frame_inds" not in results or {"imgs", "joints", "motion_buffers"} & results.keys():
            raise ValueError("TimeReversal goes straight after the transform that samples frames")
        if results["opposite_label"] < 0 or np.random.rand() >= self.prob:
            return results
        results["label"], results["opposite_label"] = results["opposite_label"], results["label"]
        results["frame_inds"] = results["frame_inds"][::-1]
        if "clip_lengths" in results:
            results["clip_lengths"] = results["clip_lengths"][::-1]
        return {**results, "reversed": not results.get("reversed")}


class DecodeClip(Step):
    """Decodes each sampled frame once, as RGB, scaled in the decoder to `size` (width, height)."""

    def __init__(self, size: tuple[int, int] | None = None) -> None:
        self.size = size and (size[0], size[1])

    def transform(self, results: Results) -> Results:
        frames = _video(results).read(results["frame_inds"].ravel(), size=self.size)
        shape = frames.shape[1:3]
        return {**results, "imgs": frames, "img_shape": shape, "original_shape": shape}


class LoadJoints(_Remembering):
    """Gives each sampled frame its joints, for `JointEncoder`. Needs ``OpenClip('poses')``."""

    needs = {"poses"}

    def transform(self, results: Results) -> Results:
        def features(frames: np.ndarray) -> np.ndarray:
            return joint_features(poses_of(results)[frames])

        clips = np.split(results["frame_inds"], np.cumsum(results["clip_lengths"])[:-1])
        joints = [self.once(results, each.tobytes(), partial(features, each)) for each in clips]
        return {**results, "joints": np.vstack(joints)}


class LoadSkeletons(Step):
    """Gives ``keypoint``, (2 hands, frames, 21, 3), for mmaction2's skeleton models.

    Args:
        dims: 3 is joints about the wrist, in palm lengths; 2 is their place in the picture, from
            -1 to 1, and the hand's score.
        bones: give each joint relative to its parent.
        motion: give each frame relative to the one before.
    """

    needs = {"poses"}

    def __init__(
        self, *, dims: Literal[2, 3] = 3, bones: bool = False, motion: bool = False
    ) -> None:
        self.options = dims, bones, motion

    def transform(self, results: Results) -> Results:
        clips = results["frame_inds"].reshape(results.get("num_clips", 1), -1)
        poses = poses_of(results)
        features = [skeleton_features(poses[frames], *self.options) for frames in clips]
        return {**results, "keypoint": np.concatenate(features, 1)}


class MotionPriors(_Remembering):
    """Adds ``motion_buffers``, (clips, 2, length), from the poses at their full frame rate.

    Args:
        span: "action" takes the priors over the whole action, as the paper does. A model for
            untrimmed video takes them over each clip's own "window", in training too.
        method, joints, dominant: as for `rotation_prior`.
        follow: "hand" is the paper's two priors, and "tool" is `tool_priors`.
    """

    needs = {"poses"}

    def __init__(
        self,
        *,
        span: Literal["action", "window"] = "action",
        method: Method = "robust",
        joints: Joints | None = None,
        dominant: Dominant = "sequence",
        length: int = 512,
        smoothing: int = 3,
        follow: Literal["hand", "tool"] = "hand",
    ) -> None:
        super().__init__()
        check_choice("follow", follow, ("hand", "tool"))
        if follow == "tool" and (method, dominant) != ("robust", "sequence"):
            raise ValueError("`method` and `dominant` apply only with follow='hand'")
        self.follow = follow
        check_choice("span", span, ("action", "window"))
        self.span, self.length, self.smoothing = span, length, smoothing
        self.options: dict[str, Any] = {"method": method, "joints": joints, "dominant": dominant}

    def buffers(self, poses: Any) -> np.ndarray:
        if self.follow == "tool":
            priors = tool_priors(poses, joints=self.options["joints"])
        else:
            priors = hand_priors(poses, **self.options)
        return motion_buffers(priors, length=self.length, smoothing=self.smoothing)

    def transform(self, results: Results) -> Results:
        clip, is_reversed = results["clip"], bool(results.get("reversed"))

        def buffers(span: tuple[float, float]) -> np.ndarray:
            stretch = poses_of(results).between(*span)
            return self.buffers(stretch.reversed() if is_reversed else stretch)

        # A stock sampler's clips are views of one action, which share its buffers.
        lengths = results.get("clip_lengths", [results["frame_inds"].size])
        spans = [(clip.start_s, clip.end_s)] * len(lengths)
        if self.span == "window":
            times = results["timestamps_s"][results["frame_inds"].ravel()]
            frame_s = 1 / results["avg_fps"]
            spans = [(t.min(), t.max() + frame_s) for t in np.split(times, np.cumsum(lengths)[:-1])]
        by_span = {s: self.once(results, (s, is_reversed), partial(buffers, s)) for s in set(spans)}
        return {**results, "motion_buffers": np.stack([by_span[s] for s in spans])}
