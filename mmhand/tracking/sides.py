"""Whether a track is a left hand or a right one. It is decided once, for the whole track."""

import numpy as np
import scipy

from mmhand.tracking.finds import distance, has_joints
from mmhand.tracking.linking import Track

_SUREST = 0.98
# On a fist whose joints it guesses, an estimator's side is little better than a coin.
_GUESS_WEIGHT = 0.05
# An estimator's errors last about this long, so a shorter track is worth less than one opinion.
_OPINION_S = 0.2
# Beside a left hand there is mostly a right one. This counts only as far as a track is in doubt.
_PARTNER_LOG_ODDS = 2.5
# A track may pass to another hand where its joints jump, by this many hand sizes, or are poor.
_BREAK = 0.25
_OTHER_HAND_S = 1.0


def chirality(keypoints_3d: np.ndarray) -> np.ndarray:
    """(..., 21, 3) to (...): positive for the shape of a right hand, negative for a left one.

    Fingers and thumb bend to the palm's side, whichever way the hand is turned. A flat hand
    gives about 0, and a fist about 1.
    """
    joints = keypoints_3d - keypoints_3d[..., :1, :]
    normal = np.cross(joints[..., 5, :], joints[..., 17, :])
    tips = joints[..., 4::4, :].mean(-2)
    size = np.linalg.norm(normal, axis=-1) * np.linalg.norm(joints[..., 9, :], axis=-1) / 2
    return (normal * tips).sum(-1) / np.maximum(size, 1e-20)


def _votes(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Each find's log odds for a right hand, and how much they count."""
    log_odds = scipy.special.logit(track.finds["p_right"].astype(float).clip(1 - _SUREST, _SUREST))
    return log_odds, np.where(has_joints(track.finds), 1.0, _GUESS_WEIGHT)


def one_hand_each(track: Track, fps: float) -> list[Track]:
    """Cuts a track where it passed from one hand to the other, as at a cut in the film (Viterbi)."""
    pixels, clear = track.finds["pixels"], has_joints(track.finds)
    unbroken = (distance(pixels[:-1], pixels[1:]) < _BREAK) & clear[:-1] & clear[1:]
    unbroken &= np.diff(track.frames) == 1
    cost = np.where(unbroken, np.inf, _OTHER_HAND_S * fps * scipy.special.logit(_SUREST))
    # With two states, the forward pass needs only the right side's lead over the left's.
    lead = np.multiply(*_votes(track))
    for t, limit in enumerate(cost.tolist()):
        lead[t + 1] += min(max(lead[t], -limit), limit)
    right = lead >= 0
    for t in np.flatnonzero(np.abs(lead[:-1]) <= cost)[::-1]:
        right[t] = right[t + 1]
    return track.cut(np.diff(right))


def decide_sides(tracks: list[Track], frames: int, fps: float) -> list[int]:
    """0 for each left hand and 1 for each right. Only an unclear one goes by its neighbours."""
    opinions, doubts = [], []
    for log_odds, weights in map(_votes, tracks):
        doubt = min(max(_OPINION_S * fps, 1), frames) + np.sum(weights < 1) * _GUESS_WEIGHT
        opinions.append(float(log_odds @ weights / (weights.sum() + doubt)))
        doubts.append(doubt / (weights.sum() + doubt))
    sides, surplus_of_left = [0] * len(tracks), np.zeros(frames)
    for index in np.argsort(-np.abs(opinions), kind="stable"):
        own = tracks[index].frames
        partner = _PARTNER_LOG_ODDS * doubts[index] * np.sign(surplus_of_left[own]).mean()
        sides[index] = int(opinions[index] + partner >= 0)
        surplus_of_left[own] += 1 - 2 * sides[index]
    return sides
