"""Small videos that all differ, their poses, and lists of clips."""

import zlib
from dataclasses import replace

import numpy as np

from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.media.video import open_video
from tests.helpers import as_poses, turning_hand, write_rows
from tests.media.numbered import encode

OURS = "mediapipe 1.5.0 hand landmarker"


def film(path, seconds=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    mark = {"x264-params": f"keyint={20 + zlib.crc32(str(path).encode()) % 10**6}"}
    encode(path, np.arange(seconds * 5) / 5, fps=5, size=(64, 48), options=mark)
    return path


def pose(video, path=None, **changes):
    """The video's own poses, unless `changes` say otherwise."""
    source = open_video(video)
    poses = as_poses(turning_hand(np.zeros(len(source))), fps=source.fps)
    own = {"image_size": source.size, "estimator": OURS, "video_fingerprint": source.fingerprint}
    path = path or video.with_suffix(".poses.npz")
    replace(poses, **{**own, **changes}).save(path)
    return path


def clip_list(path, rows, *more_columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_rows(path, [["video", "start", "end", "label", *more_columns], *rows])


def on_and_off(*videos):
    return [[video, *clip] for video in videos for clip in ((0, 1, "on"), (2, 3, "off"))]


def splits_of(out):
    return [read_clip_list(out / f"{name}.csv").clips for name in ("train", "val")]


def files_of(folder):
    visible = (p for p in folder.rglob("*") if p.is_file() and ".mmhand" not in p.parts)
    return {path: path.read_bytes() for path in visible}
