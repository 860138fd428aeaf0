"""How many cores mmhand may use, and how its threads wait on cores that others use too."""

import functools
import os

# OpenMP's own choice is milliseconds. A thread that spins so long keeps the one that it waits
# for off a shared core, and one that never spins has to be woken for every small operator.
_SHORT_WAITS = {"GOMP_SPINCOUNT": "300", "KMP_BLOCKTIME": "0"}


@functools.cache
def usable_cores(*, physical: bool = False) -> int:
    """Within the process's affinity and its container's CPU quota."""
    from joblib import cpu_count

    return cpu_count(only_physical_cores=physical)


def share_cores() -> None:
    """For a process that is ours, before it imports torch. What the user has set stays."""
    if not {"OMP_WAIT_POLICY", *_SHORT_WAITS} & os.environ.keys():
        os.environ.update(_SHORT_WAITS)
    # torch counts the machine's cores. MMEngine sets this itself for several ranks.
    if usable_cores() < (os.cpu_count() or 1) and "WORLD_SIZE" not in os.environ:
        os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores(physical=True)))
