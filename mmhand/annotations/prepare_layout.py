"""Makes a folder a view of a public data set's own, so that ``--data`` serves every config."""

import os
from pathlib import Path

from mmhand.annotations.examine import examine_clips
from mmhand.annotations.formats import read_layout
from mmhand.annotations.prepare_clips import written_splits
from mmhand.annotations.prepared_folder import CLIP_FILES, Prepared, is_same_file
from mmhand.annotations.readers.clip_list import relative_path
from mmhand.annotations.records import Clip, PoseSource, Problems
from mmhand.annotations.scanning import files_below
from mmhand.media.poses import POSE_SUFFIX
from mmhand.outputs import Outputs


def _own_place(clip: Clip, root: Path, out: Path) -> Path:
    """Where the data set's reader looks for a clip's poses when it is pointed at `out`."""
    if (
        clip.poses.is_relative_to(root / "poses")
        and clip.poses.name != clip.video.name + POSE_SUFFIX
    ):
        return out / clip.poses.relative_to(root)
    return out / "poses" / f"{clip.video.relative_to(root)}{POSE_SUFFIX}"


def _links(root: Path, out: Path, pose_files: set[Path]) -> dict[Path, str]:
    """Poses are linked one by one, so that new ones are written in `out` and not in `root`."""
    if is_same_file(root, out):
        return {}
    entries = [
        entry
        for entry in sorted(root.iterdir())
        if entry.name not in ("poses", *CLIP_FILES)
        and not entry.name.startswith(".")
        and not is_same_file(entry, out)
    ]
    if not is_same_file(root / "poses", out / "poses"):
        entries += [path for path in pose_files if path.is_relative_to(root / "poses")]
    names = {entry: entry.relative_to(root) for entry in entries}
    return {name: relative_path(entry, (out / name).parent) for entry, name in names.items()}


def prepare_layout(name: str, root: Path, outputs: Outputs, poses: PoseSource) -> Prepared:
    """Check the data set, and list its own splits as clips. Missing poses belong in the output."""
    out, sets, unposed = outputs.root, read_layout(name, root, poses), set[Path]()
    outputs.protect(each.path for each in sets.values())
    for annotations in sets.values():
        if poses == "estimated":
            places = {clip.video: _own_place(clip, root, out) for clip in annotations.clips}
            annotations.clips = [
                clip._replace(poses=places[clip.video]) if _is_own(places[clip.video]) else clip
                for clip in annotations.clips
            ]
        unposed |= (missing := examine_clips(annotations) or set())
        annotations.clips = [
            clip._replace(poses=places[clip.video]) if clip.video in missing else clip
            for clip in annotations.clips
        ]
    problems = Problems(dict.fromkeys(p for each in sets.values() for p in each.problems))
    problems.raise_errors()
    splits = {split: annotations.clips for split, annotations in sets.items()}
    used = {clip.poses for clips in splits.values() for clip in clips if clip.video not in unposed}
    links = _links(root, out, used)
    new = [n for n, to in links.items() if not (out / n).is_symlink() or os.readlink(out / n) != to]
    stale = [path for path in (*out.glob("*"), *files_below(out / "poses")) if path.is_symlink()]
    opposites = sets["train"].opposites
    with written_splits(outputs, splits, opposites, unposed, problems, new, stale) as staged:
        stage, prepared = staged
        for link, target in links.items():
            (stage / link).parent.mkdir(parents=True, exist_ok=True)
            (stage / link).symlink_to(target)
    prepared.split_by = "split as its owners do"
    return prepared


def _is_own(path: Path) -> bool:
    """Whether an earlier run estimated it, and did not merely link to it."""
    return path.is_file() and not path.is_symlink()
