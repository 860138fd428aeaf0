"""``mmhand pose``."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmhand.cli.common import add_command, positive, printable, progress_bar, warn
from mmhand.errors import InputError

if TYPE_CHECKING:
    from mmhand.media.pose_jobs import PoseJob
    from mmhand.media.poses import Poses
    from mmhand.media.video import Video
    from mmhand.outputs import Outputs

_JOINT_FORMATS = ("mediapipe", "deeplabcut", "sleap", "array")


def add_estimator_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", type=Path, help="MediaPipe's .task file (default: downloaded)")
    parser.add_argument("--fps", type=positive, help="poses a second (default: every frame)")
    parser.add_argument("--jobs", type=lambda text: max(int(text), 1), help="default: every core")
    parser.add_argument(
        "--mirrored", action="store_true", help="the picture is a mirror image, as in selfie video"
    )


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "pose", _pose, "estimate or import hand poses for videos")
    parser.add_argument(
        "videos", nargs="*", type=Path, help="videos, frame folders, or folders of them"
    )
    parser.add_argument("--out", type=Path, required=True, help="gets NAME.poses.npz for each")
    add_estimator_options(parser)
    parser.add_argument("--folder-fps", type=positive, default=30.0, help="of frame folders (30)")
    parser.add_argument(
        "--overwrite", action="store_true", help="redo finished videos, and changed files"
    )
    parser.add_argument(
        "--import",
        nargs=2,
        dest="imported",
        metavar=("ESTIMATOR", "FILE"),
        help="convert the JSON of wilor, hamer, wilor-mini, wildhands or mmpose for one video; or "
        "a table of mediapipe, deeplabcut or sleap, an array, or a folder of them, with no video",
    )
    parser.add_argument(
        "--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="of a table's absent video"
    )
    parser.add_argument(
        "--hand", choices=["left", "right"], help="the side of a table's first hand"
    )


def _report(path: Path, poses: "Poses", note: str = "") -> None:
    left, right = poses.seen.mean(0)
    seen = f"left hand in {left:.0%} of {len(poses):,} frames, right in {right:.0%}"
    if others := poses.other_hands.astype(bool).mean():
        seen += f"; other hands, in {others:.0%}, were not followed"
    print(printable(f"{path}: {seen}{note}"), flush=True)


def _finished(
    path: Path, video: "Video", args: argparse.Namespace, outputs: "Outputs"
) -> "Poses | None":
    """The poses at `path` if they need no more work. None only if new ones may take their place."""
    from mmhand.media.pose_jobs import why_unfinished
    from mmhand.media.pose_sources import is_own_estimate, not_its_poses
    from mmhand.media.poses import load_poses
    from mmhand.outputs import Owner

    if not path.exists() or (outputs.overwrite and outputs.may_write(path)):
        outputs.check(path)
        return None
    poses = load_poses(path)
    if not (why := why_unfinished(poses, video, args.fps, args.mirrored)):
        return poses
    cause = not_its_poses(path, why)
    if not (is_own_estimate(poses) and outputs.may_write(path)):
        ours = outputs.owner(path) in (Owner.MMHAND, Owner.EDITOR)
        raise InputError(f"{cause}; {'--overwrite replaces them' if ours else 'move the file'}")
    warn(f"{cause}; they are estimated again")
    return None


def require_mirrored(paths: Sequence[Path]) -> None:
    """For pose files that a command with ``--mirrored`` takes as they are."""
    from mmhand.media.poses import is_pose_file, load_poses

    for path in filter(is_pose_file, paths):
        if not load_poses(path).mirrored:
            raise InputError(
                f"{path}: these poses were made without --mirrored; "
                "remove the file, or make it again with `mmhand pose --mirrored`"
            )


def run_pose_jobs(jobs: Sequence["PoseJob"], args: argparse.Namespace, outputs: "Outputs") -> int:
    """A bad video is reported and the rest are finished. Returns the exit status."""
    from mmhand.media.video import frames_at_rate, open_video
    from mmhand.tracking.estimator import PoseEstimator

    waiting, failures = {}, 0
    for job in jobs:
        try:
            video = open_video(job.video, folder_fps=job.folder_fps, threads=1)
            done = _finished(job.poses, video, args, outputs)
        except InputError as error:
            warn(error, "error")
            failures += 1
            continue
        if done is None:
            waiting[job.poses] = video
        else:
            _report(job.poses, done, " (finished earlier)")
    if waiting:
        total = sum(len(frames_at_rate(video.timestamps_s, args.fps)) for video in waiting.values())
        estimator = PoseEstimator(args.model, fps=args.fps, jobs=args.jobs, mirrored=args.mirrored)
        with progress_bar("Poses", total) as advance:
            for path, result in zip(waiting, estimator.estimate_all([*waiting.values()], advance)):
                if isinstance(result, InputError):
                    warn(result, "error")
                    failures += 1
                else:
                    with outputs.file(path) as partial:
                        result.save(partial)
                    _report(path, result)
    return int(failures > 0)


def _import(jobs: Sequence["PoseJob"], args: argparse.Namespace, outputs: "Outputs") -> None:
    from mmhand.annotations.json_files import read_json
    from mmhand.media.video import frames_at_rate, open_video
    from mmhand.tracking.conventions import import_poses

    if len(jobs) != 1:
        raise InputError(f"--import takes one video, not {len(jobs)}")
    (job,), (estimator, source) = jobs, args.imported
    outputs.protect([source])
    outputs.check(job.poses)
    video, frames = open_video(job.video, folder_fps=job.folder_fps), read_json(Path(source))
    times = video.timestamps_s[frames_at_rate(video.timestamps_s, args.fps)]
    try:
        poses = import_poses(estimator.lower(), frames, times, video.size).with_mirrored(
            args.mirrored
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    with outputs.file(job.poses) as partial:
        replace(poses, video_fingerprint=video.fingerprint).save(partial)
    _report(job.poses, poses)


def _import_joints(jobs: Sequence["PoseJob"], args: argparse.Namespace, outputs: "Outputs") -> int:
    """One table for one video, or any number with none. A bad one fails alone."""
    from mmhand.annotations.joint_import import import_joints, joint_files
    from mmhand.media.video import frames_at_rate, open_video

    kind, targets = args.imported[0].lower(), joint_files(Path(args.imported[1]), args.out)
    outputs.protect(targets)
    options = {"size": args.size and tuple(args.size), "fps": args.fps}
    video, failures = None, 0
    if jobs:
        if len(jobs) != 1 or len(targets) != 1:
            raise InputError("--import takes one video and one file, or files with no video")
        video = open_video(jobs[0].video, folder_fps=jobs[0].folder_fps)
        times_s = video.timestamps_s[frames_at_rate(video.timestamps_s, args.fps)]
        targets, options = (
            dict.fromkeys(targets, jobs[0].poses),
            {"size": video.size, "video_times_s": times_s},
        )
    outputs.check(*targets.values())
    for source, target in targets.items():
        try:
            poses = import_joints(kind, source, hand=args.hand, mirrored=args.mirrored, **options)
        except InputError as error:
            warn(error, "error")
            failures += 1
            continue
        with outputs.file(target) as partial:
            replace(poses, video_fingerprint=video.fingerprint if video else "").save(partial)
        _report(target, poses)
    return int(failures > 0)


def _pose(args: argparse.Namespace) -> int | None:
    from mmhand.media.pose_jobs import plan_pose_jobs
    from mmhand.outputs import Outputs

    takes_joints = bool(args.imported) and args.imported[0].lower() in _JOINT_FORMATS
    if not takes_joints and (args.size or args.hand or not args.videos):
        raise InputError(
            f"give a video. Only --import {', '.join(_JOINT_FORMATS)} do without, and take --size and --hand"
        )
    if args.size and min(args.size) < 1:
        raise InputError("--size is the picture's width and height, in pixels")
    jobs = plan_pose_jobs(args.videos, args.out, args.folder_fps) if args.videos else []
    inputs = [args.model, *(job.video for job in jobs)]
    with Outputs(args.out, inputs=inputs, overwrite=args.overwrite) as outputs:
        if takes_joints:
            return _import_joints(jobs, args, outputs)
        if args.imported:
            _import(jobs, args, outputs)
            return 0
        return run_pose_jobs(jobs, args, outputs)
