"""Tables and arrays of joints as pose files, with or without their video."""

import logging
import re
from pathlib import Path

import numpy as np

from mmhand.annotations.joint_tables import JointTable, read_joint_table
from mmhand.annotations.spreadsheets import TABLE_SUFFIXES
from mmhand.errors import InputError
from mmhand.media.poses import HANDS, MAX_FRAMES, POSE_SUFFIX, Poses
from mmhand.media.video import Size
from mmhand.motion.skeleton import palm_length
from mmhand.tracking.sides import chirality

_SUFFIXES = (*TABLE_SUFFIXES, ".npy")

_log = logging.getLogger(__name__)
# An adult's wrist to middle knuckle, which gives other units their size in metres.
_PALM_M = 0.09
# A joint less sure than this is taken from the frames around it, if most of the hand is known.
_LEAST_CONFIDENCE = 0.3
# A flat hand is about 0 from either side.
_CLEAR_CHIRALITY = 0.1
_NOMINAL_SIZE, _NOMINAL_PX_PER_M = (640, 480), 600.0


def joint_files(source: Path, out: Path) -> dict[Path, Path]:
    """A file, or those in a folder, each with its pose file in `out`."""
    files = [source]
    if source.is_dir():
        files = sorted(p for p in source.glob("[!.~]*") if p.suffix.lower() in _SUFFIXES)
    if not files:
        raise InputError(f"{source}: holds no {', '.join(_SUFFIXES)} file")
    sources: dict[str, Path] = {}
    for path in files:
        # Without what DeepLabCut and SLEAP add to their video's name.
        name = re.sub(r"(?<=.)(DLC_.*|\.analysis)$", "", path.stem)
        if sources.setdefault(name, path) != path:
            raise InputError(f"{path} and {sources[name]} are of one recording; move one away")
    return {path: out / (name + POSE_SUFFIX) for name, path in sources.items()}


def _read_array(path: Path) -> JointTable:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        cause = (
            getattr(error, "strerror", None)
            or "is not one array of numbers, as numpy.save writes it"
        )
        raise InputError(f"{path}: {cause}") from None
    shape = array.shape
    if array.ndim == 2 and shape[1] in (42, 63):
        array = array.reshape(len(array), 21, -1)
    if array.shape[1:-1] not in ((21,), (1, 21), (2, 21)) or array.shape[-1] not in (2, 3):
        raise InputError(
            f"{path}: has the shape {shape}, not (frames, 21, 2 or 3) or (frames, 2, 21, 2 or 3)"
        )
    if array.dtype.kind not in "fiu" or not 0 < len(array) <= MAX_FRAMES:
        raise InputError(f"{path}: is not 1 to {MAX_FRAMES} frames of numbers")
    hands = array.reshape(len(array), -1, 21, array.shape[-1]).astype(np.float32).swapaxes(0, 1)
    hands[~np.nan_to_num(hands).any((2, 3))] = np.nan
    hands = np.pad(hands, [(0, 0)] * 3 + [(0, 4 - hands.shape[3])], constant_values=np.nan)
    named = zip(HANDS if len(hands) == 2 else [""], hands)
    return JointTable({name: hand for name, hand in named if np.isfinite(hand).any()})


def _whole_hand(points: np.ndarray) -> np.ndarray:
    """(frames, 21, 4) to (frames, 21, 2 or 3), with all joints or none in each frame."""
    dims = 3 if np.nan_to_num(points[..., 2]).any() else 2
    known = np.isfinite(points[..., :dims]).all(2) & ~(points[..., 3] < _LEAST_CONFIDENCE)
    known &= (known.sum(1) > 21 / 2)[:, None]
    points, frames = points[..., :dims].astype(float), np.arange(len(points))
    points[~known] = np.nan
    for joint in np.flatnonzero(known.any(0) & (known.sum(0) < known.any(1).sum())):
        # It keeps its place beside the joint that is there most often with it.
        for anchor in np.argsort(-(known & known[:, joint, None]).sum(0), kind="stable"):
            both, lost = (
                known[:, joint] & known[:, anchor],
                np.isnan(points[:, joint, 0]) & known[:, anchor],
            )
            if both.any() and lost.any():
                offsets = (points[both, joint] - points[both, anchor]).T
                filled = [np.interp(frames[lost], frames[both], axis) for axis in offsets]
                points[lost, joint] = points[lost, anchor] + np.transpose(filled)
    return points


def _in_metres(points: np.ndarray) -> np.ndarray:
    return points if 0.03 < (palm := palm_length(points)) < 0.2 else points * _PALM_M / palm


def _space_and_pixels(
    kind: str, points: np.ndarray, size: Size | None
) -> tuple[np.ndarray | None, np.ndarray]:
    """MediaPipe's points are shares of the picture, unless they are plainly pixels or metres."""
    is_3d, is_small = points.shape[2] == 3, palm_length(points[..., :2]) < 2
    is_world = is_3d and np.nanmedian(np.abs(points[..., :2].mean(1))) < 0.04
    if is_3d and (kind != "mediapipe" or is_world):
        space = _in_metres(points)
        flat = space[..., :2] - np.nanmedian(space[:, 0, :2], 0)
        return space, flat * _NOMINAL_PX_PER_M + np.divide(size or _NOMINAL_SIZE, 2)
    if is_small and size is None:
        raise InputError(
            "its points are shares of the picture; give the video, or --size WIDTH HEIGHT"
        )
    if is_small and size:
        points = points * np.array([*size, size[0]])[: points.shape[2]]
    elif is_3d and np.nanmax(np.abs(points[..., 2])) < 2:  # x and y were made pixels, and z was not
        points = points * [1, 1, size[0]] if size else points[..., :2]
    return points * _PALM_M / palm_length(points) if points.shape[2] == 3 else None, points[..., :2]


def _side_by_shape(space: np.ndarray | None, mirrored: bool) -> str | None:
    shape = 0.0 if space is None else np.nanmedian(chirality(space))
    return HANDS[int((shape > 0) != mirrored)] if abs(shape) > _CLEAR_CHIRALITY else None


def _sides(
    path: Path, spaces: dict[str, np.ndarray | None], hand: str | None, mirrored: bool
) -> dict[str, int]:
    """The person's side for each of the file's hands: as the user says, by its name, or by its shape."""
    names, shapes = list(spaces), [_side_by_shape(space, mirrored) for space in spaces.values()]
    if len(names) > 2:
        raise InputError(
            f"it has {len(names)} hands or tracks, such as {names[:3]}, and a pose file holds two"
        )
    sides = [name if name in HANDS else shape or "" for name, shape in zip(names, shapes)]
    if hand:
        sides = [hand, *set(HANDS) - {hand}][: len(names)]
    elif "" in sides or len(set(sides)) < len(sides):
        raise InputError(
            "it does not say which hand is which; give the first one's side with --hand"
        )
    elif any(shape not in (None, side) for shape, side in zip(shapes, sides)):
        raise InputError(
            "a hand has the shape of the other one. Either the picture was a mirror image, which "
            "--mirrored says, or the names are swapped, as MediaPipe's older API swaps them: then "
            f"give the true side of the hand named {names[0]!r} with --hand"
        )
    if any(shape not in (None, side) for shape, side in zip(shapes, sides)):
        _log.warning("%s: a hand has the shape of the other one; see --hand and --mirrored", path)
    return {name: HANDS.index(side) for name, side in zip(names, sides)}


def _times(
    table: JointTable, count: int, fps: float | None, video_times_s: np.ndarray | None
) -> np.ndarray:
    if video_times_s is not None:
        if count > len(video_times_s):
            raise InputError(f"it has {count} frames, and the video only {len(video_times_s)}")
        return video_times_s
    if fps or table.times_s is None:
        if not fps:
            raise InputError("it has no times; give the video, or its frame rate with --fps")
        return np.arange(count) / fps
    if not (np.diff(table.times_s) > 0).all() or np.median(np.diff(table.times_s)) > 1:
        raise InputError(
            "its times do not rise, or are not in seconds; give the frame rate with --fps"
        )
    # A clock's time, unlike a video's, does not start near 0.
    return table.times_s - table.times_s[0] * (not 0 <= table.times_s[0] < 1e5)


def import_joints(
    kind: str,
    path: Path,
    *,
    size: Size | None = None,
    fps: float | None = None,
    hand: str | None = None,
    mirrored: bool = False,
    video_times_s: np.ndarray | None = None,
) -> Poses:
    """`kind` is the tool that wrote the file, and `hand` the side of the file's first hand.

    The times are those of the video's frames, or come from `fps`, or from the table.
    """
    table = _read_array(path) if path.suffix.lower() == ".npy" else read_joint_table(path)
    whole = {name: _whole_hand(points) for name, points in (table.hands or table.world).items()}
    whole = {name: points for name, points in whole.items() if np.isfinite(palm_length(points))}
    if not whole:
        raise InputError(f"{path}: has no frame with a whole hand")
    try:
        hands = {name: _space_and_pixels(kind, points, size) for name, points in whole.items()}
        for name in hands.keys() & table.world.keys():
            hands[name] = _whole_hand(table.world[name]), hands[name][1]
        sides = _sides(path, {name: space for name, (space, _) in hands.items()}, hand, mirrored)
        count = len(next(iter(whole.values())))
        times_s = _times(table, count, fps, video_times_s)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    spaces, pixels = (np.full((len(times_s), 2, 21, dims), np.nan, np.float32) for dims in (3, 2))
    for name, (space, flat) in hands.items():
        side = sides[name] ^ mirrored  # as the picture shows it
        spaces[:count, side], pixels[:count, side] = np.nan if space is None else space, flat
    if size is None:
        width, height = np.maximum(np.nanmax(pixels, (0, 1, 2)), _NOMINAL_SIZE)
        size = int(np.ceil(width)), int(np.ceil(height))
    return Poses(spaces, pixels, np.ones((len(times_s), 2)), times_s, size, kind).with_mirrored(
        mirrored
    )
