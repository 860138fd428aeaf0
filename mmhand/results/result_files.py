"""The files that `predict` and `motion` write for one input. ``docs/formats.md`` has the layouts."""

import html
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from mmhand.errors import InputError
from mmhand.files import write_csv, write_text
from mmhand.motion.strokes import HandCurves
from mmhand.results.regions import DetectedRegion
from mmhand.results.segments import Segment

FORMAT_VERSION = 1
RESULT_FILE = "predictions.json"

_COCO_MIN_SCORE = 0.05
_KEYS: dict[str, Any] = {"source": str, "models": dict, "frames": list}
_VIDEO_KEYS = {
    "duration_s": int | float,
    "segments": list,
    "motion": dict | None,
    "video": str | None,
}


class FrameAnswer(NamedTuple):
    """`place` is the frame's number and time in a video, or an image's name."""

    place: dict[str, Any]
    regions: list[DetectedRegion]
    tracks: Sequence[int | None]


def rounded(value: Any, digits: int = 4) -> Any:
    """Plain data for JSON, with NaN as null."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: rounded(each, digits) for key, each in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [rounded(each, digits) for each in value]
    if isinstance(value, float | np.floating):
        return round(float(value), digits) if np.isfinite(value) else None
    return value.item() if isinstance(value, np.generic) else value


class FrameLog:
    """Every frame's detections, kept on disk so that memory does not grow with the video."""

    def __init__(self, folder: Path) -> None:
        # Both are closed, and so removed, with this object.
        self._frames = tempfile.TemporaryFile("w+", dir=folder)  # noqa: SIM115
        self._coco = tempfile.TemporaryFile("w+", dir=folder)  # noqa: SIM115

    def close(self) -> None:
        self._frames.close()
        self._coco.close()

    def add(self, answer: FrameAnswer, image_id: int, detections: np.ndarray) -> None:
        """`detections` is the model's raw (N, 6): corners, score, class id."""
        regions = [{**r._asdict(), "track": t} for r, t in zip(answer.regions, answer.tracks)]
        print(json.dumps(rounded({**answer.place, "regions": regions})), file=self._frames)
        for x, y, right, bottom, score, label in detections[
            detections[:, 4] >= _COCO_MIN_SCORE
        ].tolist():
            box = [round(side, 2) for side in (x, y, right - x, bottom - y)]
            entry = {
                "image_id": image_id,
                "category_id": int(label) + 1,
                "bbox": box,
                "score": round(score, 4),
            }
            print(json.dumps(entry), file=self._coco)

    def __iter__(self) -> Iterator[FrameAnswer]:
        for line in _lines(self._frames):
            place = json.loads(line)
            regions = place.pop("regions")
            tracks = [region.pop("track") for region in regions]
            yield FrameAnswer(place, [DetectedRegion(**region) for region in regions], tracks)

    def write(self, folder: Path, place_columns: Sequence[str]) -> None:
        """``regions.csv`` and ``coco_results.json``."""
        header = (
            *place_columns,
            "track",
            "left",
            "top",
            "right",
            "bottom",
            *DetectedRegion._fields[1:],
        )
        rows = (
            (*(answer.place[column] for column in place_columns), track, *region.box, *region[1:])
            for answer in self
            for region, track in zip(answer.regions, answer.tracks)
        )
        write_csv(folder / "regions.csv", header, rows)
        with (folder / "coco_results.json").open("w") as file:
            _write_array(file, _lines(self._coco))

    def json_lines(self) -> Iterator[str]:
        return _lines(self._frames)


def _lines(file: IO[str]) -> Iterator[str]:
    file.seek(0)
    return (line.rstrip("\n") for line in file)


def _write_array(file: IO[str], items: Iterable[str]) -> None:
    file.write("[")
    file.writelines(f"{',' * (index > 0)}\n{item}" for index, item in enumerate(items))
    file.write("\n]")


def write_result(folder: Path, summary: Mapping[str, Any], frames: FrameLog | None) -> None:
    with (folder / RESULT_FILE).open("w") as file:
        head = json.dumps({"format_version": FORMAT_VERSION, **rounded(summary)})
        file.write(head.removesuffix("}") + ', "frames": ')
        _write_array(file, frames.json_lines() if frames else ())
        file.write("}\n")


def read_summary(path: Path) -> dict[str, Any]:
    """A result file without the frames of a video, which can be many."""
    try:
        with path.open(encoding="utf-8") as file:
            summary = json.load(file, object_hook=lambda each: None if "frame" in each else each)
        if summary["format_version"] != FORMAT_VERSION:
            raise ValueError(f"its format is {summary['format_version']}, not {FORMAT_VERSION}")
        kinds = {**_KEYS, **(_VIDEO_KEYS if "duration_s" in summary else {})}
        if wrong := [key for key, kind in kinds.items() if not isinstance(summary[key], kind)]:
            raise ValueError(f"its {wrong[0]} is of another type")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: not a result that this mmhand reads ({error})") from None
    return summary


def write_subtitles(folder: Path, segments: Sequence[Segment]) -> None:
    cues = [
        f"{_clock(each.start_s)} --> {_clock(each.end_s)}\n"
        + html.escape(" ".join(caption(each).split()), quote=False)
        for each in segments
    ]
    write_text(folder / "subtitles.vtt", "\n\n".join(["WEBVTT", *cues]) + "\n")


def caption(segment: Segment) -> str:
    return f"{segment.hand or 'objects'}: {segment.label}"


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"


def write_curves(folder: Path, times_s: np.ndarray, curves: Mapping[str, HandCurves]) -> None:
    """``motion.csv``. A cell is empty where its hand was not seen."""
    header = ["time_s", *(f"{hand}_{name}" for hand in curves for name in HandCurves._fields)]
    columns = np.column_stack([curve for both in curves.values() for curve in both]).round(1)
    rows = (
        [round(time_s, 4), *(None if value != value else value for value in row.tolist())]
        for time_s, row in zip(times_s.tolist(), columns)
    )
    write_csv(folder / "motion.csv", header, rows)
