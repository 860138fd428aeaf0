"""Whether a replayed graph gave what the eager code gives."""

from collections.abc import Mapping

import torch
from torch import Tensor

# Both run the same kernels, so they differ only by the order in which atomics add, in bf16.
_TOLERANCE = 0.03
# A gradient that is zero in theory is all rounding, so it is measured against this much of the largest.
_LEAST_SHARE = 1e-3


class WrongReplayError(RuntimeError):
    pass


def require_agreement(role: str, eager: Mapping[int, Tensor], replay: Mapping[int, Tensor]) -> None:
    """Each tensor is judged by the length of its error over its own length."""
    if {k: t.shape for k, t in eager.items()} != {k: t.shape for k, t in replay.items()}:
        raise WrongReplayError(f"its {role}s are not the eager ones")
    if not eager:
        return
    lengths = []
    for place, expected in eager.items():
        expected, found = expected.detach().float(), replay[place].float()
        is_same = (expected == found) | (expected.isnan() & found.isnan())
        parts = (expected - found).masked_fill_(is_same, 0), expected.nan_to_num(0, 0, 0)
        lengths.append(torch.stack([part.norm() for part in parts]))
    errors, sizes = torch.stack(lengths).cpu().T
    shares = errors / sizes.clamp(min=max(_LEAST_SHARE * float(sizes.max()), 1e-30))
    worst = int(shares.nan_to_num(torch.inf).argmax())
    if not shares[worst] <= _TOLERANCE:
        place = list(eager)[worst]
        raise WrongReplayError(f"its {role} {place} is {shares[worst]:.0%} off the eager one")
