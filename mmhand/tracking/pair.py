"""From every find in a recording to the poses of the left and the right hand that work."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmhand.media.poses import Poses
from mmhand.media.video import frame_rate
from mmhand.tracking.finds import DWARF_SIZE, FIND, centre_distance, distance, hand_size, has_joints
from mmhand.tracking.linking import Track, link
from mmhand.tracking.sides import decide_sides, one_hand_each

_MOSTLY_CLEAR = 0.8
# A track whose joints are never clear is a hand only if it lasts, and keeps looking like one.
_MIN_UNCLEAR_S, _MIN_UNCLEAR_SCORE = 0.5, 0.35
# With no clear hand to compare its size with, it must also move this many times its size.
_MIN_TRAVEL = 0.3
# A tool or a face can pass for a hand for a moment, which is not worth a word.
_MIN_OTHER_S = 1.5
# Over this time, real movement stands out from jitter.
_WORK_LAG_S = 0.3
# A second in view is worth 1; moving a hand's length in it, and lying by the other hand, add these.
_WORK_WORTH, _PARTNER_WORTH = 6.0, 0.5
# The price, in the same units, of leaving or joining a hand that stays in view.
_SWITCH_COST = 1.0
_MIN_MOVING_FRAMES = 3


def _lasts(frames: int, seconds: float, times_s: np.ndarray, fps: float) -> bool:
    return frames >= min(seconds * fps, len(times_s) / 2)


def _hands_among(tracks: list[Track], times_s: np.ndarray, fps: float) -> list[Track]:
    """Those that are mostly clear, and the others that behave as a hand does."""
    sizes = [hand_size(track.finds["pixels"]) for track in tracks]
    shares = [has_joints(track.finds).mean() for track in tracks]
    trusted = [size for size, share in zip(sizes, shares) if share >= _MOSTLY_CLEAR]
    usual = np.median(np.concatenate(trusted)) if trusted else None

    def is_a_hand(track: Track, size: float, share: float) -> bool:
        if share >= _MOSTLY_CLEAR:
            return True
        steady = track.finds["score"].mean() >= _MIN_UNCLEAR_SCORE
        if not (share or (steady and _lasts(len(track.frames), _MIN_UNCLEAR_S, times_s, fps))):
            return False
        if usual is not None and size < DWARF_SIZE * usual:
            return False
        travel = np.ptp(track.finds["pixels"].mean(1), axis=0).max() / size
        return bool(usual is not None or len(times_s) == 1 or share >= 0.5 or travel >= _MIN_TRAVEL)

    return [t for t, size, share in zip(tracks, sizes, shares) if is_a_hand(t, size.mean(), share)]


def _worth(track: Track, fps: float, partner_px: np.ndarray) -> np.ndarray:
    """For each find: how much it speaks for following this hand and not another of its side."""
    pixels = track.finds["pixels"]
    lag = max(round(_WORK_LAG_S * fps), 1)
    earlier = pixels[np.maximum(np.arange(len(pixels)) - lag, 0)]
    speed = np.minimum(distance(earlier, pixels) * fps / lag, 1)
    closeness = np.nan_to_num(1 / (1 + centre_distance(pixels, partner_px[track.frames])))
    worth = 1 + _WORK_WORTH * speed + _PARTNER_WORTH * closeness
    return worth * track.finds["score"] ** 2 / fps


def _choose(tracks: list[Track], worths: list[np.ndarray], frames: int) -> np.ndarray:
    """(frames,): the unbroken track to follow in each, or -1, for the most worth in all (Viterbi)."""
    starts: dict[int, list[int]] = {}
    for index, track in enumerate(tracks):
        starts.setdefault(int(track.frames[0]), []).append(index)
    # A state's total, and its path: the last change as (frame, track, the path before).
    idle: tuple[float, Any] = (0.0, None)
    live: dict[int, tuple[float, Any]] = {}
    for frame in range(frames + 1):
        for index, (total, path) in list(live.items()):
            ended = frame > tracks[index].frames[-1]
            if (left := total - _SWITCH_COST * (not ended)) > idle[0]:
                idle = left, (frame, -1, path)
            if ended:
                del live[index]
        live.update({index: (idle[0], (frame, index, idle[1])) for index in starts.get(frame, ())})
        for index, (total, path) in live.items():
            if idle[0] - _SWITCH_COST > total:
                total, path = idle[0] - _SWITCH_COST, (frame, index, idle[1])
            live[index] = total + worths[index][frame - tracks[index].frames[0]], path
    chosen, stop, path = np.full(frames, -1), frames, idle[1]
    while path:
        first, index, path = path
        chosen[first:stop], stop = index, first
    return chosen


def working_pair(
    finds: Sequence[Sequence[np.ndarray]],
    times_s: np.ndarray,
    image_size: tuple[int, int],
    estimator: str,
) -> Poses:
    """`finds` lists each frame's hands. No hand changes its side to fill an empty one."""
    frames, fps = len(times_s), frame_rate(times_s)
    linked = [part for track in link(finds, times_s) for part in one_hand_each(track, fps)]
    tracks = _hands_among(linked, times_s, fps)
    sides = decide_sides(tracks, frames, fps)

    pair = np.zeros((frames, 2), FIND)
    pair["metres"] = pair["pixels"] = np.nan
    others = np.zeros((2, frames), int)
    for side in (1, 0, 1):  # the second time, the right hand knows where the left is
        own = [run for track, its in zip(tracks, sides) if its == side for run in track.runs()]
        worths = [_worth(track, fps, pair["pixels"][:, 1 - side]) for track in own]
        chosen = _choose(own, worths, frames)
        # One frame stays empty between two hands, or the change would pass for a movement.
        # Hands that last a frame or two each, as in a series of stills, make no movement anyway.
        changes = np.flatnonzero(np.diff(chosen)) + 1
        lasted = np.diff(changes, prepend=0) >= _MIN_MOVING_FRAMES
        chosen[changes[lasted & (chosen[changes - 1] >= 0)]] = -1
        pair["metres"][:, side] = pair["pixels"][:, side] = np.nan
        others[side] = 0
        for index, track in enumerate(own):
            followed = chosen[track.frames] == index
            pair[track.frames[followed], side] = track.finds[followed]
            passed_over = track.frames[~followed & has_joints(track.finds)]
            others[side, passed_over] += _lasts(len(passed_over), _MIN_OTHER_S, times_s, fps)

    # An estimator that took a hand for the other one has bent its joints to fit.
    pair["metres"][(pair["p_right"] > 0.5) != [False, True]] = np.nan
    scores = np.where(has_joints(pair), pair["score"], pair["score"] / 2)
    return Poses(
        pair["metres"],
        pair["pixels"],
        scores,
        times_s,
        image_size,
        estimator,
        other_hands=others.sum(0),
    )
