"""Turns SHREC'17's text files into pose files and clip lists, split as its owners do."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from mmhand.annotations.prepare_clips import written_splits
from mmhand.annotations.prepared_folder import Prepared
from mmhand.annotations.readers.shrec17 import SPLIT_FILES, read_shrec17, read_shrec17_poses
from mmhand.annotations.records import Problems
from mmhand.errors import InputError
from mmhand.media.poses import POSE_SUFFIX
from mmhand.outputs import Outputs


def prepare_shrec17(
    root: Path,
    outputs: Outputs,
    classes: int,
    progress: Callable[[int], AbstractContextManager[Callable[[], None]]],
) -> Prepared:
    """`classes` is 14, or 28 to tell one finger from the whole hand."""
    if not (root / SPLIT_FILES["train"]).is_file():
        raise InputError(f"{root}: has no {SPLIT_FILES['train']}, so it is not SHREC'17's folder")
    sets = {split: read_shrec17(root, split, classes) for split in SPLIT_FILES}
    problems = Problems(problem for each in sets.values() for problem in each.problems)
    problems.raise_errors()
    sources = {
        Path("poses", clip.video.name + POSE_SUFFIX): clip.poses
        for each in sets.values()
        for clip in each.clips
    }
    outputs.protect([*sources.values(), *(each.path for each in sets.values())])
    out = outputs.root
    splits = {
        split: [
            clip._replace(video=out / clip.video, poses=out / f"poses/{clip.video}{POSE_SUFFIX}")
            for clip in each.clips
        ]
        for split, each in sets.items()
    }
    made = {clip.video for clips in splits.values() for clip in clips}
    staged = written_splits(outputs, splits, sets["train"].opposites, made, problems, list(sources))
    with staged as (stage, prepared), progress(len(sources)) as advance:
        (stage / "poses").mkdir()
        for name, source in sources.items():
            read_shrec17_poses(source).save(stage / name)
            advance()
    prepared.split_by, prepared.pose_jobs = "split as its owners do", ()
    return prepared
