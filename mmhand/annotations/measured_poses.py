"""A clip's poses: a pose file, or the measured joints that come with FPHA and H2O."""

from pathlib import Path

import numpy as np

from mmhand.annotations.memory_cache import MemoryCache
from mmhand.annotations.records import Clip
from mmhand.annotations.spreadsheets import read_words
from mmhand.errors import InputError
from mmhand.media.images import natural_order
from mmhand.media.poses import Poses, load_poses
from mmhand.media.video import FRAME_FOLDER_FPS, open_video

FPHA_SKELETON = "skeleton.txt"
H2O_POSE_FOLDER = "hand_pose"

# FPHA lists the wrist, the five knuckles, and then three joints for each finger.
_FPHA_JOINTS = [0, 1, 6, 7, 8, 2, 9, 10, 11, 3, 12, 13, 14, 4, 15, 16, 17, 5, 18, 19, 20]
_FPHA_WORLD_TO_CAMERA_MM = np.array(
    [
        [0.999988496304, -0.00468848412856, 0.000982563360594, 25.7],
        [0.00469115935266, 0.999985218048, -0.00273845880292, 1.22],
        [-0.000969709653873, 0.00274303671904, 0.99999576807, 3.902],
    ]
)
# fx, fy, cx, cy, width, height
_FPHA_CAMERA = np.array([1395.749023, 1395.749268, 935.732544, 540.681030, 1920, 1080])

# Eleven hours of poses at 30 fps.
_loaded = MemoryCache[Poses](2**30, lambda poses: poses.keypoints_3d.nbytes * 5 // 3)


def read_numbers(path: Path, width: int) -> np.ndarray:
    """(lines, width)."""
    rows = []
    for number, words in read_words(path):
        try:
            rows.append(np.array(words, float).reshape(width))
        except ValueError:
            raise InputError(f"{path}, row {number}: is not {width} numbers") from None
    return np.reshape(rows, (-1, width))


def _seen_by(camera: np.ndarray, points_m: np.ndarray, source: str) -> Poses:
    """`points_m` is (T, 2, 21, 3) in the camera's frame."""
    with np.errstate(divide="ignore", invalid="ignore"):
        pixels = points_m[..., :2] / points_m[..., 2:] * camera[:2] + camera[2:4]
    times = np.arange(len(points_m)) / FRAME_FOLDER_FPS
    size = int(camera[4]), int(camera[5])
    return Poses(points_m, pixels, np.ones(points_m.shape[:2]), times, size, source)


def read_fpha_poses(path: Path, frames: int) -> Poses:
    """The right hand of one sequence. An empty file means that it was never measured."""
    rows = read_numbers(path, 64)
    index = rows[:, 0].astype(int)
    if len(rows) and not 0 <= index.min() <= index.max() <= frames:
        raise InputError(f"{path}: names frame {index.max()} of a sequence with {frames} frames")
    world = rows[:, 1:].reshape(-1, 21, 3)[:, _FPHA_JOINTS]
    points = np.full((frames + 1, 2, 21, 3), np.nan)
    rotation, shift = _FPHA_WORLD_TO_CAMERA_MM[:, :3], _FPHA_WORLD_TO_CAMERA_MM[:, 3]
    points[index, 1] = np.where(
        world.any((1, 2), keepdims=True), world @ rotation.T + shift, np.nan
    )
    return _seen_by(_FPHA_CAMERA, points[:frames] / 1000, "FPHA magnetic sensors")


def read_h2o_poses(folder: Path) -> Poses:
    files = sorted(folder.glob("[0-9]*.txt"), key=natural_order)
    if [path.stem.lstrip("0") or "0" for path in files] != list(map(str, range(len(files) or 1))):
        raise InputError(f"{folder}: does not hold one pose file for each frame from 000000.txt")
    hands = np.stack([_one_row(path, 128).reshape(2, 64) for path in files])
    points = np.where(hands[..., :1] != 0, hands[..., 1:], np.nan).reshape(-1, 2, 21, 3)
    return _seen_by(_one_row(folder.parent / "cam_intrinsics.txt", 6), points, "H2O annotations")


def _one_row(path: Path, width: int) -> np.ndarray:
    rows = read_numbers(path, width)
    if len(rows) != 1:
        raise InputError(f"{path}: is not one row of {width} numbers")
    return rows[0]


def _load(path: Path, video: Path) -> Poses:
    if path.name == FPHA_SKELETON:
        return read_fpha_poses(path, len(open_video(video)))
    return read_h2o_poses(path) if path.name == H2O_POSE_FOLDER else load_poses(path)


def is_measured(path: Path) -> bool:
    return path.name in (FPHA_SKELETON, H2O_POSE_FOLDER)


def no_poses(clip: Clip) -> str:
    return f"{clip.poses}: no poses there. `mmhand pose` estimates them from {clip.video}"


def clip_poses(clip: Clip) -> Poses:
    """The poses of the clip's whole video."""
    try:
        status = clip.poses.stat()
    except OSError:
        raise InputError(no_poses(clip)) from None
    key = clip.poses, clip.video, status.st_ino, status.st_mtime_ns, status.st_size
    return _loaded.get(key, lambda: _load(clip.poses, clip.video))
