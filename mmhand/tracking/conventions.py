"""Other estimators' output as pose files. ``docs/poses.md`` gives each one's keys."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from mmhand.errors import InputError
from mmhand.media.poses import HANDS, Poses
from mmhand.media.video import Size
from mmhand.tracking.finds import new_find, repeats
from mmhand.tracking.pair import working_pair
from mmhand.tracking.sides import chirality

Entry = Mapping[str, Any]

# MANO: wrist, then index, middle, little, ring and thumb from the base; the five tips come last.
_FROM_MANO = [0, 13, 14, 15, 16, 1, 2, 3, 17, 4, 5, 6, 18, 10, 11, 12, 19, 7, 8, 9, 20]
# InterHand: thumb to little finger, each from tip to base; the wrist comes last.
_FROM_INTERHAND = [20, *(4 * finger + joint for finger in range(5) for joint in (3, 2, 1, 0))]
# An adult's wrist to the four knuckles, which gives pixels their size in metres.
_PALM_BONE_M = 0.083
# WiLoR's and HaMeR's nominal camera, for a frame whose longer side is 1.
_FOCAL_LENGTH = 5000 / 256
_SIDE_CONFIDENCE = 0.9


def _array(entry: Entry, key: str, *shape: int) -> np.ndarray:
    values = np.asarray(entry[key], np.float64)
    if values.squeeze().shape != shape:
        raise ValueError(f"{key} has the shape {values.shape}, not {shape}")
    return values.reshape(shape)


def _is_right(entry: Entry) -> bool:
    return bool(_array(entry, "right" if "right" in entry else "is_right") > 0.5)


def _hand(
    points_3d: np.ndarray, points_2d: np.ndarray, right: bool, score: float = 1.0
) -> np.ndarray:
    return new_find(
        points_3d, points_2d, _SIDE_CONFIDENCE if right else 1 - _SIDE_CONFIDENCE, score
    )


def _wilor(entry: Entry, size: Size) -> list[np.ndarray]:
    """The network's raw output, in which a left hand is a mirrored right one. HaMeR's is the same."""
    right = _is_right(entry)
    points = _array(entry, "pred_keypoints_3d", 21, 3) * [1 if right else -1, 1, 1]
    placed = points + _array(entry, "pred_cam_t_full", 3)
    focal = float(entry.get("scaled_focal_length") or _FOCAL_LENGTH * max(size))
    # The nominal depth, tens of metres, jumps from frame to frame, so it is left out of 3-D.
    return [_hand(points, placed[:, :2] / placed[:, 2:] * focal + np.divide(size, 2), right)]


def _wilor_mini(entry: Entry, size: Size) -> list[np.ndarray]:
    """Its pipeline has already turned a left hand back."""
    found = entry["wilor_preds"]
    points = _array(found, "pred_keypoints_3d", 21, 3), _array(found, "pred_keypoints_2d", 21, 2)
    return [_hand(*points, _is_right(entry))]


def _wildhands(entry: Entry, size: Size) -> list[np.ndarray]:
    """It has a true left hand, and 2-D points from -1 to 1 in the frame padded to a square."""
    right = _is_right(entry)
    side = "r" if right else "l"
    points = _array(entry, f"pred.joints3d.{side}", 21, 3)[_FROM_MANO]
    square = _array(entry, f"pred.j2d.norm.{side}", 21, 2)[_FROM_MANO]
    return [_hand(points, (square * max(size) + size) / 2, right)]


def _mmpose(entry: Entry, size: Size) -> list[np.ndarray]:
    """InterNet's demo saves (x px, depth mm, -y px), turned for its own plot; right hand first."""
    saved, scores = _array(entry, "keypoints", 42, 3), _array(entry, "keypoint_scores", 42)
    if (scores > 0).any() and saved[scores > 0, 2].min() == 0:
        raise ValueError("its heights were reset in every frame; use --disable-rebase-keypoint")
    hands = []
    for right, joints, score in zip((True, False), saved.reshape(2, 21, 3), scores.reshape(2, 21)):
        x, depth_mm, height = joints[_FROM_INTERHAND].T
        pixels, depth = np.column_stack([x, -height]), (depth_mm - depth_mm[0]) / 1000
        across_px = np.square(pixels[5::4] - pixels[0]).sum(1).mean()
        across_m = max(_PALM_BONE_M**2 - np.square(depth[5::4]).mean(), _PALM_BONE_M**2 / 16)
        if score.max() > 0 and across_px > 0:
            flat = (pixels - pixels[0]) * np.sqrt(across_m / across_px)
            hands.append(_hand(np.column_stack([flat, depth]), pixels, right, min(score.mean(), 1)))
    return hands


IMPORTERS: dict[str, Callable[[Entry, Size], list[np.ndarray]]] = {
    "wilor": _wilor,
    "hamer": _wilor,
    "wilor-mini": _wilor_mini,
    "wildhands": _wildhands,
    "mmpose": _mmpose,
}


def _distinct(hands: list[np.ndarray]) -> list[np.ndarray]:
    """Leaves out a broken find, and the less sure of two that are one hand."""
    kept: list[np.ndarray] = []
    for hand in sorted(hands, key=lambda hand: -float(hand["score"])):
        whole = np.isfinite(hand["metres"]).all() and np.isfinite(hand["pixels"]).all()
        if whole and hand["metres"].any() and not any(repeats(hand, other) for other in kept):
            kept.append(hand)
    return kept


def import_poses(
    estimator: str, frames: Sequence[Any] | Entry, timestamps_s: np.ndarray, image_size: Size
) -> Poses:
    """Convert an estimator's output: for each frame, the list of the hands that it found."""
    if estimator not in IMPORTERS:
        raise InputError(f"the estimator is one of {', '.join(IMPORTERS)}, not {estimator!r}")
    frames = frames.get("instance_info", ()) if isinstance(frames, Mapping) else frames
    if not isinstance(frames, Sequence) or len(frames) != len(timestamps_s):
        count = len(frames) if isinstance(frames, Sequence) else 0
        raise InputError(
            f"it has {count} frames and the video {len(timestamps_s)}; "
            "give an empty list for a frame with no hand"
        )
    finds = []
    for index, frame in enumerate(frames):
        try:
            entries = frame["instances"] if isinstance(frame, Mapping) else frame
            finds.append(
                _distinct([h for e in entries for h in IMPORTERS[estimator](e, image_size)])
            )
        except KeyError as error:
            raise InputError(f"frame {index}: has no {error}; is it {estimator}'s?") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"frame {index}: {error}") from None
    poses = working_pair(finds, np.asarray(timestamps_s), image_size, estimator)
    for side, name in enumerate(HANDS):
        shapes = chirality(poses.keypoints_3d[poses.clear[:, side], side]) * (2 * side - 1)
        if len(shapes) and np.median(shapes) < -0.1:
            raise InputError(
                f"its {name} hands are mirror images, which would reverse every turn. "
                f"Save {estimator}'s output as it comes, without negating x."
            )
    return poses
