"""Whether the hands were seen well enough for "no turn" to be an answer."""

from typing import NamedTuple

from mmhand.media.poses import HANDS, Poses

# With less, a turn is as likely to have been missed as seen.
_ENOUGH = 0.5


class Sight(NamedTuple):
    """`enough` is false if a hand may have turned unseen, and `notes` say what was not seen."""

    enough: bool
    notes: list[str]


def sight_of(poses: Poses) -> Sight:
    if not poses.seen.any():
        return Sight(False, ["the hands were seen too little to judge: in no frame"])
    enough, notes, least = True, [], _ENOUGH * len(poses)

    def within(count: int) -> str:
        return f"in {count:,} of {len(poses):,} frames"

    for hand, seen, clear in zip(HANDS, poses.seen.sum(0), poses.clear.sum(0)):
        if not seen:
            notes.append(f"no {hand} hand was seen")
        elif seen < least:
            notes.append(f"the {hand} hand was seen too little to judge, {within(seen)}")
        elif clear < least:
            notes.append(
                f"the {hand} hand's joints were seen too little to judge twists, {within(clear)}"
            )
        enough &= bool(not seen or clear >= least)
    if others := int(poses.other_hands.astype(bool).sum()):
        notes.append(f"there were other hands, {within(others)}, which were not followed")
    return Sight(enough, notes)
