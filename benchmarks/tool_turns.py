"""How often the priors and `mmhand motion` are right on the synthetic test clips, untrained."""

import functools
from collections import Counter
from collections.abc import Callable

import numpy as np

from mmhand.media.poses import Poses
from mmhand.motion import hand_priors, tool_priors
from mmhand.motion.strokes import analyse_motion
from mmhand.synthetic.tool_use import Take, people, poses_of

_PRIORS: dict[str, Callable[[Poses], np.ndarray]] = {
    "paper": functools.partial(hand_priors, method="paper"),
    "robust": hand_priors,
    "tool": tool_priors,
}


def _right_signs(takes: list[Take], priors: Callable[[Poses], np.ndarray]) -> float:
    """A prior of exactly zero counts as a guess."""
    signs = [
        np.sign(priors(poses_of(take))[int(take.style == "circle"), -1])
        * (-1 if take.label.startswith("un") else 1)
        for take in takes
    ]
    return float(np.mean(signs) + 1) / 2


def _verdict(take: Take) -> tuple[str, float]:
    """What the largest twisting bout says, and its share of the tool's true turn."""
    twists = [bout for bout in analyse_motion(poses_of(take))[1] if bout.motion == "twist"]
    if not twists:
        return "no bout", np.nan
    degrees = max(twists, key=lambda bout: bout.swept_degrees).tool_degrees
    if degrees is None:
        return "unsure", np.nan
    return ("right", degrees / take.tool_deg) if degrees * take.tool_deg > 0 else ("wrong", np.nan)


def main() -> None:
    takes = [take for person in people("val") for take in person]
    for style in dict.fromkeys(take.style for take in takes):
        own = [take for take in takes if take.style == style]
        verdicts, shares = zip(*map(_verdict, own))
        print(f"{style}, {len(own)} clips\n  mmhand motion: {dict(Counter(verdicts))}")
        if "right" in verdicts:
            print(f"  median share of the true turn: {np.nanmedian(shares):.0%}")
        if any(take.label.startswith("un") for take in own):
            signs = (f"{name} {_right_signs(own, priors):.1%}" for name, priors in _PRIORS.items())
            print(f"  right sign of the prior: {', '.join(signs)}")


if __name__ == "__main__":
    main()
