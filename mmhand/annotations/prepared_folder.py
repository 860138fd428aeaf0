"""Writes a prepared folder whole, and clears what an earlier `prepare` left there."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mmhand.annotations.records import Problems
from mmhand.annotations.scanning import files_below
from mmhand.media.pose_jobs import PoseJob
from mmhand.outputs import Outputs, Owner
from mmhand.written import Record

CLIP_FILES = ("train.csv", "val.csv", "test.csv", "opposites.csv")
BOX_FILES = ("train.json", "val.json", "objects_train.json", "objects_val.json")


@dataclass
class Prepared:
    """What `prepare` has to tell, and the poses that are still to be estimated."""

    problems: Problems = field(default_factory=Problems)
    sizes: Mapping[str, int] = field(default_factory=dict)
    unit: str = ""
    split_by: str = ""
    pose_jobs: Sequence[PoseJob] = ()
    found_poses: Sequence[Path] = ()


def is_same_file(first: Path, second: Path) -> bool:
    return os.path.exists(first) and os.path.exists(second) and first.samefile(second)


@contextmanager
def rewritten(
    outputs: Outputs,
    names: Iterable[str | Path],
    problems: Problems,
    *,
    clears: Sequence[str],
    stale: Iterable[Path] = (),
) -> Iterator[Path]:
    """Yield the stand-in for the folder, once it is known that `names` may be written there.

    Of the files `clears` (and with them a detector's images) and `stale`, those go that mmhand
    has a record of writing. One that only looks like ours may be the user's, and stays.
    """
    root = outputs.root
    targets = {root / name for name in names}
    outputs.check(*sorted(targets))
    earlier = [root / name for name in clears]
    images = files_below(root / "images") if BOX_FILES[0] in clears else ()
    record = functools.cache(Record)
    ours = [p for p in (*earlier, *images, *stale) if record(p.parent).digests(p.name)]
    with outputs.staged(replacing=ours) as stage:
        yield stage
        targets.update(root / name for name in clears if (stage / name).exists())
    for path in earlier:
        if path not in targets and outputs.owner(path) is Owner.EDITOR:
            problems.warn(path, None, "is no part of this preparation, and is left as it is")


def render_into(
    out: Path, render: Callable[[Path], None], files: Sequence[str], overwrite: bool
) -> Problems:
    """Have `render` write a prepared folder of BOX_FILES or CLIP_FILES."""
    problems = Problems()
    with (
        Outputs(out, overwrite=overwrite) as outputs,
        rewritten(outputs, files[:2], problems, clears=files) as stage,
    ):
        render(stage)
    return problems
