"""A clip list read as whole recordings, with a label for every frame."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmhand.annotations.prepared_folder import CLIP_FILES
from mmhand.annotations.readers.clip_list import read_clip_list
from mmhand.annotations.records import Clip, ClipSet, label_key
from mmhand.labels.opposites import BACKGROUND
from mmhand.media.poses import HANDS
from mmhand.media.video import frames_between

# A frame that is neither learned from nor scored.
IGNORED = -1


def is_background(label: str | None) -> bool:
    return label_key(label or "") == BACKGROUND


def _distances_s(clips: Sequence[Clip], times_s: np.ndarray) -> np.ndarray:
    """From each time to the nearest clip."""
    starts = np.sort([clip.start_s for clip in clips]) - 1e-3
    ends = np.sort([clip.end_s for clip in clips]) - 1e-3
    begun, ended = (np.searchsorted(edges, times_s, "right") for edges in (starts, ends))
    nearest = np.minimum(
        np.append(starts, np.inf)[begun] - times_s, times_s - np.append(-np.inf, ends)[ended]
    )
    return np.where(begun > ended, -1.0, nearest)


class Recording(NamedTuple):
    """One video's `clips`, and its clips in the folder's other splits, `elsewhere`."""

    clips: Sequence[Clip]
    elsewhere: Sequence[Clip] = ()

    @property
    def whole(self) -> Clip:
        return self.clips[0]._replace(start_s=0.0, end_s=np.inf, label=None, hand="")

    @property
    def names_hands(self) -> bool:
        return any(clip.hand for clip in self.clips)

    def labels(self, times_s: np.ndarray, classes: Sequence[str], per_hand: bool) -> np.ndarray:
        """(times, 2 hands or 1) ids in `classes`, whose first is the background.

        What is unlabelled is background, unless the labelling is partial or the moment is another
        split's. A clip that names no hand is both hands'. Of two that overlap, the shorter wins.
        """
        ids = {label_key(name): index for index, name in enumerate(classes)}
        is_partial = any(clip.partial for clip in self.clips)
        labels = np.full((len(times_s), 1 + per_hand), IGNORED if is_partial else 0)
        if self.elsewhere:
            labels[_distances_s(self.elsewhere, times_s) < _distances_s(self.clips, times_s)] = (
                IGNORED
            )

        def precedence(clip: Clip) -> tuple[bool, bool, float]:
            return (
                not is_background(clip.label),
                per_hand and bool(clip.hand),
                clip.start_s - clip.end_s,
            )

        for clip in sorted(self.clips, key=precedence):
            frames = frames_between(times_s, clip.start_s, clip.end_s)
            hands = HANDS.index(clip.hand) if per_hand and clip.hand else slice(None)
            labels[frames.start : frames.stop, hands] = ids[label_key(clip.label or BACKGROUND)]
        return labels


def other_splits(path: Path) -> list[Path]:
    """The lists beside one of a prepared folder's, which may share a video with it."""
    names = CLIP_FILES[:3] if path.name in CLIP_FILES else ()
    return [other for name in names if (other := path.with_name(name)) != path and other.is_file()]


def recordings_of(annotations: ClipSet) -> list[Recording]:
    own, others = defaultdict(list), defaultdict(list)
    for clip in annotations.clips:
        own[clip.video].append(clip)
    for path in other_splits(annotations.path):
        for clip in read_clip_list(path).clips:
            others[clip.video].append(clip)
    return [Recording(clips, others[video]) for video, clips in own.items()]


def background_first(names: Sequence[str]) -> list[str]:
    """The classes of a timeline. The background keeps the spelling that it has in `names`."""
    actions = {label_key(name): name for name in reversed(names) if not is_background(name)}
    kept = [name for name in dict.fromkeys(names) if actions.get(label_key(name)) == name]
    return [next(filter(is_background, names), BACKGROUND), *kept]


def runs(labels: np.ndarray) -> np.ndarray:
    """(runs, 3): the first index, the stop and the value of each run of equal values in (T,)."""
    starts = np.flatnonzero(np.diff(labels, prepend=labels[:1] - 1))
    return np.stack([starts, np.append(starts[1:], len(labels))[: len(starts)], labels[starts]], 1)
