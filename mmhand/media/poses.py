"""The pose file: both hands' 21 joints through a video. ``docs/formats.md`` has the layout."""

import functools
import math
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mmhand.errors import InputError
from mmhand.files import PathLike, atomic_path
from mmhand.media.video import frame_rate, frames_between

FORMAT_VERSION = 1
POSE_SUFFIX = ".poses.npz"
HANDS = ("left", "right")
# Eleven hours at 240 fps.
MAX_FRAMES = 10_000_000

# None stands for the number of frames.
_SHAPES: dict[str, tuple[int | None, ...]] = {
    "format_version": (),
    "timestamps_s": (None,),
    "keypoints_3d": (None, 2, 21, 3),
    "keypoints_2d": (None, 2, 21, 2),
    "scores": (None, 2),
    "image_size": (2,),
    "estimator": (),
    "video_fingerprint": (),
    "mirrored": (),
    "other_hands": (None,),
}
_TEXTS = ("estimator", "video_fingerprint")
_OPTIONAL = ("video_fingerprint", "mirrored", "other_hands")


@dataclass(frozen=True)
class Poses:
    """Hand 0 is the person's left. Joints: wrist, then thumb to little finger, base to tip.

    Attributes:
        keypoints_3d: (T, 2, 21, 3) metres; x right, y down, z away; any origin; NaN if missing,
            and also where the joints are too poor to give more than the hand's place.
        keypoints_2d: (T, 2, 21, 2) pixels in the upright frame; NaN if missing.
        scores: (T, 2), 0 if missing.
        timestamps_s: (T,) seconds from the video's first frame.
        image_size: width and height.
        video_fingerprint: that of the video that they were made from; empty if it is not known.
        mirrored: the video is a mirror image, and all of the above is of its picture flipped back.
        other_hands: (T,) how many more hands were in view.
    """

    keypoints_3d: np.ndarray
    keypoints_2d: np.ndarray
    scores: np.ndarray
    timestamps_s: np.ndarray
    image_size: tuple[int, int]
    estimator: str
    video_fingerprint: str = ""
    mirrored: bool = False
    other_hands: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint8))

    def __post_init__(self) -> None:
        # Other tools store a missing hand as zeros, which would pass for a hand at the origin.
        for name in ("keypoints_3d", "keypoints_2d"):
            points = np.asarray(getattr(self, name), np.float32)
            whole = np.isfinite(points).all((2, 3)) & (points != points[:, :, :1]).any((2, 3))
            object.__setattr__(self, name, np.where(whole[..., None, None], points, np.nan))
        object.__setattr__(self, "scores", np.where(self.seen, self.scores, 0).astype(np.float32))
        others = self.other_hands if len(self.other_hands) == len(self) else np.zeros(len(self))
        object.__setattr__(self, "other_hands", np.nan_to_num(others).clip(0, 255).astype(np.uint8))

    def __len__(self) -> int:
        return len(self.timestamps_s)

    def __getitem__(self, frames: slice | np.ndarray) -> "Poses":
        per_frame = ("keypoints_3d", "keypoints_2d", "scores", "timestamps_s", "other_hands")
        return replace(self, **{name: getattr(self, name)[frames] for name in per_frame})

    @property
    def seen(self) -> np.ndarray:
        """(T, 2) bool."""
        return ~(np.isnan(self.keypoints_3d[:, :, 0, 0]) & np.isnan(self.keypoints_2d[:, :, 0, 0]))

    @property
    def clear(self) -> np.ndarray:
        """(T, 2) bool: where the joints are known, and not only the hand's place."""
        return ~np.isnan(self.keypoints_3d[:, :, 0, 0])

    @functools.cached_property
    def fps(self) -> float:
        return frame_rate(self.timestamps_s)

    @property
    def duration_s(self) -> float:
        return float(self.timestamps_s[-1]) + 1 / self.fps

    def between(self, start_s: float, end_s: float) -> "Poses":
        frames = frames_between(self.timestamps_s, start_s, end_s)
        return self[frames.start : frames.stop]

    def reversed(self) -> "Poses":
        """The same span of time, played backwards."""
        times = self.timestamps_s
        return replace(self[::-1], timestamps_s=times[0] + times[-1] - times[::-1])

    def with_mirrored(self, mirrored: bool) -> "Poses":
        """The same finds, given that their video is a mirror image, or that it is not."""
        if mirrored == self.mirrored:
            return self
        return replace(
            self,
            keypoints_3d=self.keypoints_3d[:, ::-1] * np.array([-1, 1, 1], np.float32),
            keypoints_2d=self._flipped(self.keypoints_2d[:, ::-1]),
            scores=self.scores[:, ::-1],
            mirrored=mirrored,
        )

    def _flipped(self, pixels: np.ndarray) -> np.ndarray:
        return np.stack([self.image_size[0] - pixels[..., 0], pixels[..., 1]], -1)

    def in_video(self, frame: int) -> np.ndarray:
        """(2, 21, 2): where to draw the joints on the video, be it a mirror image or not."""
        pixels = self.keypoints_2d[frame]
        return self._flipped(pixels) if self.mirrored else pixels

    def save(self, path: PathLike) -> None:
        arrays = {name: getattr(self, name) for name in _SHAPES if name != "format_version"}
        with atomic_path(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


def _check_headers(archive: zipfile.ZipFile) -> None:
    """Check shapes and types before any array is unpacked."""
    frames = None
    for name, expected in _SHAPES.items():
        if f"{name}.npy" not in archive.namelist():
            if name in _OPTIONAL:
                continue
            raise ValueError(f"it has no {name!r}")
        with archive.open(f"{name}.npy") as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        if name == "timestamps_s":
            frames = math.prod(shape)
            if not 0 < frames <= MAX_FRAMES:
                raise ValueError(f"it has {frames} frames, and the limit is 1 to {MAX_FRAMES}")
        wanted = tuple(frames if side is None else side for side in expected)
        if shape != wanted:
            raise ValueError(f"{name!r} has the shape {shape}, not {wanted}")
        if dtype.kind not in ("US" if name in _TEXTS else "fiub") or dtype.itemsize > 2**16:
            raise ValueError(f"{name!r} has the type {dtype}")
        if name == "format_version":
            version = np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
            if version != FORMAT_VERSION:
                raise ValueError(f"its format is {version}, and this mmhand reads {FORMAT_VERSION}")


def load_poses(path: PathLike) -> Poses:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_headers(archive)
        with np.load(path, allow_pickle=False) as file:
            times = file["timestamps_s"].astype(np.float64)
            if not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
                raise ValueError("its timestamps do not rise")
            width, height = file["image_size"].astype(int).tolist()
            return Poses(
                file["keypoints_3d"],
                file["keypoints_2d"],
                file["scores"],
                times,
                (width, height),
                str(file["estimator"]),
                str(file.get("video_fingerprint", "")),
                bool(file.get("mirrored", False)),
                file.get("other_hands", np.zeros(0)),
            )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a usable pose file: {error}") from None


def is_pose_file(path: Path) -> bool:
    return path.name.endswith(POSE_SUFFIX) and not path.name.startswith(".")
