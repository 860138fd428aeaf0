"""Every hand in a recording: search where one is missing, and follow each find both ways."""

import itertools
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mmhand.media.video import Video, fitted_size
from mmhand.tracking.finds import centre_distance, has_joints, repeats
from mmhand.tracking.follow import Follower
from mmhand.tracking.networks import HandNetworks, View
from mmhand.tracking.search import FAINT, Sweep, new_hands

# The landmark network sees each hand at 224 px, so larger frames only cost time. Smaller ones cost
# time too, since scaling is slower than reading a crop from a frame as it is.
_MAX_SIDE = 1920
# Frames are held, up to this much, for following a hand backwards. Earlier ones are decoded again.
_HELD_BYTES = 160e6
# Views searched in a second of video: with a hand missing, and else, for other people's hands.
_MISSING_VIEWS_PER_S, _OTHER_VIEWS_PER_S = 20.0, 3.0
# Frames that lie further apart than this are stills, and each is searched afresh.
_STILLS_S = 0.55
_MAX_HANDS = 8


class _Trail(NamedTuple):
    """`unproven` holds the frames that flow alone has carried: they count if the hand reappears."""

    follower: Follower
    unproven: list[tuple[int, np.ndarray]]


class Recording:
    """`finds` lists the hands in each of the video's frames at `indices`, in pixels of `size`.

    Pieces that do not overlap may be scanned at once, each with its own networks.
    """

    def __init__(self, video: Video, indices: np.ndarray, stop: threading.Event) -> None:
        self.video, self._indices, self._stop = video, indices, stop
        self.times_s = video.timestamps_s[indices]
        self.size = fitted_size(video.size, _MAX_SIDE)
        self._held_frames = int(_HELD_BYTES / (3 * self.size[0] * self.size[1]))
        self.finds: list[list[np.ndarray]] = [[] for _ in indices]

    def _forwards(self, frames: range) -> Iterator[tuple[int, np.ndarray]]:
        images = self.video.frames(self._indices[frames.start : frames.stop], size=self.size)
        return itertools.takewhile(lambda _: not self._stop.is_set(), zip(frames, images))

    def _backwards(self, frames: range) -> Iterator[tuple[int, np.ndarray]]:
        for stop in range(frames.stop, frames.start, -self._held_frames):
            yield from reversed(
                [*self._forwards(range(max(stop - self._held_frames, frames.start), stop))]
            )

    def _keep(self, frame: int, find: np.ndarray) -> None:
        if not any(repeats(find, other) for other in self.finds[frame]):
            self.finds[frame] = [*(f for f in self.finds[frame] if not repeats(f, find)), find]

    def _advance(
        self, trail: _Trail, last: tuple[int, np.ndarray], now: tuple[int, np.ndarray]
    ) -> bool:
        """False if the hand is lost, or meets one that is known at least as well."""
        frame, follower = now[0], trail.follower
        seconds = abs(self.times_s[frame] - self.times_s[last[0]])
        if seconds > _STILLS_S or not follower.step(last[1], now[1], seconds):
            return False
        find = follower.find
        for other in self.finds[frame]:
            if repeats(find, other):
                # Two signs of one hand bear out what lies between, unless it had strayed there.
                if not follower.doubt_s and not self._crowded(last[0], other):
                    self._prove(trail)
                return False
        trail.unproven.append((frame, find))
        if not follower.doubt_s:
            self._prove(trail)
        return True

    def _crowded(self, frame: int, find: np.ndarray) -> bool:
        return any(centre_distance(find["pixels"], f["pixels"]) < 0.25 for f in self.finds[frame])

    def _prove(self, trail: _Trail) -> None:
        for frame, find in trail.unproven:
            self._keep(frame, find)
        trail.unproven.clear()

    def _follow(
        self, networks: HandNetworks, find: np.ndarray, frames: Iterator[tuple[int, np.ndarray]]
    ) -> None:
        """Through `frames`, the first of which is the find's own."""
        trail = _Trail(Follower(networks, find), [])
        if all(self._advance(trail, *pair) for pair in itertools.pairwise(frames)):
            self._prove(trail)

    def scan(self, networks: HandNetworks, piece: range, on_frame: Callable[[], None]) -> None:
        sweep, due = Sweep(self.size), 0.0
        trails: list[_Trail] = []
        held: list[tuple[int, np.ndarray]] = []

        def clear() -> int:
            return sum(bool(has_joints(trail.follower.find)) for trail in trails)

        def search(view: View) -> None:
            frame, image = held[-1]
            for find in new_hands(networks, image, view, [trail.follower.find for trail in trails]):
                others = [trail for trail in trails if not repeats(trail.follower.find, find)]
                # Much looks like a fist, so only a missing hand is taken on without its joints.
                if len(others) < (_MAX_HANDS if has_joints(find) else 2):
                    trails[:] = [*others, _Trail(Follower(networks, find), [])]
                    self._keep(frame, find)
                    earlier = self._backwards(range(piece.start, held[0][0]))
                    self._follow(networks, find, itertools.chain(reversed(held), earlier))

        for frame, image in self._forwards(piece):
            held[:] = [*held[1 - self._held_frames :], (frame, image)]
            # Of two that meet, the one that goes first stays.
            trails.sort(
                key=lambda trail: (not has_joints(trail.follower.find), trail.follower.doubt_s)
            )
            were_clear = clear()
            trails[:] = [trail for trail in trails if self._advance(trail, *held[-2:])]
            missing = len(trails) < 2
            seconds = self.times_s[frame] - self.times_s[max(frame - 1, 0)]
            due += seconds * (_MISSING_VIEWS_PER_S if missing else _OTHER_VIEWS_PER_S)
            in_sight = sum(bool(trail.follower.find["score"] >= FAINT) for trail in trails)
            # A clear hand vanishes only at a cut, or in a fast move: it is likely still in view.
            if frame == piece.start or in_sight < min(were_clear, 2) or seconds > _STILLS_S:
                for view in sweep.wide():
                    search(view)
                for view in itertools.takewhile(lambda _: clear() < 2, sweep.close()):
                    search(view)
                due = 0.0
            while due >= 1:
                search(sweep.next_view())
                due -= 1
            on_frame()
        for trail in trails:
            self._prove(trail)

    def join(self, networks: HandNetworks, first: int) -> None:
        """Follows on the hands that only one side of the seam before frame `first` has found."""
        for own, beyond in ((first - 1, first), (first, first - 1)):
            for find in list(self.finds[own]):
                if not self._crowded(beyond, find):
                    onwards = self._forwards(range(own, len(self.finds)))
                    back = self._backwards(range(own + 1))
                    self._follow(networks, find, onwards if beyond > own else back)
