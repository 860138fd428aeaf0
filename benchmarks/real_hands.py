"""How well hands are found and their turns told, on other people's real recordings."""

import argparse
import io
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.case import DATA
from mmhand.annotations.readers.fha_kitchens import frame_number, read_fha_csv
from mmhand.errors import InputError
from mmhand.media.images import read_image
from mmhand.media.poses import HANDS, Poses
from mmhand.media.video import open_video
from mmhand.motion.strokes import analyse_motion
from mmhand.tracking.estimator import PoseEstimator

# How many frames of each clip, from its first, show both hands.
_CLIPS = {"bottle": 142, "stirring": 166, "roll": 139}
_REPORTED_PEOPLE = ("P019", "P024", "P036")
_TURNS = {5: "clockwise", 6: "counter-clockwise"}


def _poses(video: Path) -> Poses:
    return PoseEstimator(jobs=1).estimate(open_video(video, threads=1))


def _encode(path: Path, frames: Iterable[np.ndarray], fps: float, crf: int = 16) -> Path:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", round(fps), {"crf": str(crf), "threads": "1"})
        for index, image in enumerate(frames):
            if not index:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24"))
            )
        container.mux(stream.encode())
    return path


def _sure_turns(poses: Poses) -> str:
    turns = [
        f"{b.hand} {b.motion} {b.tool_degrees:+.0f}° at {b.start_s:.1f} s"
        for b in analyse_motion(poses)[1]
        if b.tool_degrees is not None
    ]
    return ", ".join(turns) or "no sure turn"


def _holds(box: np.ndarray, joints_px: np.ndarray) -> np.ndarray:
    """(2,): whether most joints of the left hand, and of the right, lie in the box."""
    return ((joints_px >= box[:2]) & (joints_px <= box[2:])).all(-1).mean(-1) > 0.5


def clips(folder: Path, scratch: Path) -> Iterator[str]:
    for name, in_view in _CLIPS.items():
        video = open_video(folder / f"{name}.mp4")
        poses = _poses(video.path)
        both = poses.seen[:in_view].all(1).mean()
        yield f"{name}: both hands in {both:.0%} of frames; {_sure_turns(poses)}"
        frames = video.read(range(len(video)))
        for change, changed in (
            ("on its side", np.rot90(frames, 1, (1, 2))),
            ("at half size", video.frames(size=(video.size[0] // 2, video.size[1] // 2))),
            ("backwards", frames[::-1]),
        ):
            copy = _encode(scratch / f"{name} {change}.mp4", changed, video.fps)
            yield f"  {change}: {_sure_turns(_poses(copy))}"


def speed(folder: Path, scratch: Path) -> Iterator[str]:
    wide = (
        cv2.resize(f[150:-150], (1920, 1080)) for f in open_video(folder / "bottle.mp4").frames()
    )
    copy = _encode(scratch / "1080p.mp4", wide, 30, crf=23)
    start = time.process_time()
    frames = len(_poses(copy))
    yield f"bottle at 1080p: {(time.process_time() - start) / frames * 1000:.1f} ms of CPU a frame"


def kitchen(folder: Path, scratch: Path) -> Iterator[str]:
    video = open_video(folder / "k_86.mp4")
    poses = _poses(video.path)
    frames = read_fha_csv(folder / "k_86_annotation.csv", "objects").frames
    for side, hand in enumerate(HANDS):
        held = np.array(
            [
                _holds(np.array(region.box), poses.keypoints_2d[frame_number(frame)])
                for frame in frames
                for region in frame.regions
                if region.box and region.fine == f"hand-{hand}"
            ]
        )
        own, other = held[:, side].sum(), (held.any(1) & ~held[:, side]).sum()
        yield f"k_86: {own} of {len(held)} {hand}-hand boxes hold that hand, and {other} the other"
    yield f"k_86: {_sure_turns(poses)}"
    yield f"  at CRF 16: {_sure_turns(_poses(_encode(scratch / 'k.mp4', video.frames(), video.fps)))}"


def pictures(folder: Path, scratch: Path) -> Iterator[str]:
    """Each picture is a video of one frame. Even classes are right hands."""
    counts, estimator = Counter[str](), PoseEstimator(jobs=1)
    for path in sorted(
        p for p in (folder / "images").iterdir() if p.name.startswith(_REPORTED_PEOPLE)
    ):
        (scratch / path.stem).mkdir()
        (scratch / path.stem / path.name).symlink_to(path.resolve())
        poses = estimator.estimate(open_video(scratch / path.stem))
        size, boxed = np.tile(read_image(path).shape[1::-1], 2), np.zeros(2, bool)
        for kind, x, y, width, height in np.loadtxt(
            folder / "labels" / f"{path.stem}.txt", ndmin=2
        ):
            box = size * [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
            held = _holds(box, poses.keypoints_2d[0])
            boxed |= held
            counts.update(boxes=1, found=int(held.any()), sided=int(held[1 - int(kind) % 2]))
        counts.update(pictures=1, false=int((poses.seen[0] & ~boxed).sum()))
    yield (
        f"surgical_tools, {counts['pictures']} pictures: {counts['found'] / counts['boxes']:.1%} of "
        f"{counts['boxes']} boxes hold a hand, {counts['sided'] / counts['found']:.1%} of those on "
        f"its side; {counts['false']} hands lie in no box"
    )


def _shrec_clips(archive: Path, split: str) -> Iterator[tuple[int, Poses]]:
    with tarfile.open(archive) as tar:
        texts = {m.name.split("/", 1)[1]: tar.extractfile(m).read() for m in tar if m.isfile()}
    for gesture, finger, subject, trial, *_ in np.loadtxt(
        io.BytesIO(texts[f"{split}_gestures.txt"]), int
    ):
        name = (
            f"gesture_{gesture}/finger_{finger}/subject_{subject}/essai_{trial}/skeletons_world.txt"
        )
        x, y, z = np.delete(np.loadtxt(io.BytesIO(texts[name])).reshape(-1, 22, 3), 1, 1).transpose(
            2, 0, 1
        )
        # They are stored mirrored, and about the picture's corner.
        u, v = 640 - 440.44 * x / z, -461.04 * y / z
        metres = np.stack([(u - 320) * z / 440.44, (v - 240) * z / 461.04, z], -1)
        both = (np.stack([np.nan * right, right], 1) for right in (metres, np.stack([u, v], -1)))
        yield (
            gesture,
            Poses(*both, np.ones((len(z), 2)), np.arange(len(z)) / 30, (640, 480), "SHREC'17"),
        )


def gestures(folder: Path, scratch: Path) -> Iterator[str]:
    """A clip's answer is its largest sure bout, be that a twist or a circle."""
    for split in ("train", "test"):
        turns, others = [], []
        for gesture, poses in _shrec_clips(folder / "shrec17.tar.xz", split):
            sure = [bout for bout in analyse_motion(poses)[1] if bout.direction != "unsure"]
            if gesture in _TURNS:
                said = max(sure, key=lambda bout: bout.swept_degrees).direction if sure else None
                turns.append([said == _TURNS[gesture], said not in (None, _TURNS[gesture])])
            else:
                others.append(bool(sure))
        right, wrong = np.mean(turns, 0)
        yield (
            f"SHREC'17, {split} people: {right:.1%} of {len(turns)} turns right and {wrong:.1%} "
            f"wrong; a sure turn in {np.mean(others):.1%} of {len(others)} other gestures"
        )


MEASURES: dict[str, tuple[Callable[[Path, Path], Iterator[str]], str]] = {
    "clips": (clips, "lid_and_pot"),
    "speed": (speed, "lid_and_pot"),
    "kitchen": (kitchen, "fha_kitchens"),
    "pictures": (pictures, "surgical_tools"),
    "gestures": (gestures, "gestures_shrec17"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", help=f"of {', '.join(MEASURES)} (default: all)")
    names = parser.parse_args().measures or list(MEASURES)
    if unknown := set(names) - set(MEASURES):
        parser.error(f"no such measure: {sorted(unknown)}")
    for name in names:
        measure, folder = MEASURES[name]
        try:
            if not (DATA / folder).is_dir():
                raise InputError(f"the real data is not at hand: no {DATA / folder}")
            with tempfile.TemporaryDirectory() as scratch:
                for line in measure(DATA / folder, Path(scratch)):
                    print(line, flush=True)
        except InputError as error:
            print(f"{name}: skipped: {error}")


if __name__ == "__main__":
    main()
