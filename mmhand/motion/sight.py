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
    enough, notes = True, []
    for hand, seen, clear in zip(HANDS, poses.seen.mean(0), poses.clear.mean(0)):
        if not seen:
            notes.append(f"no {hand} hand was seen")
        elif seen < _ENOUGH:
            notes.append(f"the {hand} hand was seen too little to judge, in {seen:.0%} of frames")
        elif clear < _ENOUGH:
            notes.append(
                f"the {hand} hand's joints were seen too little to judge twists, "
                f"in {clear:.0%} of frames"
            )
        enough &= bool(not seen or clear >= _ENOUGH)
    if others := poses.other_hands.astype(bool).mean():
        notes.append(f"there were other hands, in {others:.0%} of frames, which were not followed")
    return Sight(enough, notes)
