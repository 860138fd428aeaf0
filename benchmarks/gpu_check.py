"""Everything that needs a GPU, in pieces of under eight minutes. Run again, it goes on."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchmarks.__main__ import CASES
from mmhand.files import write_json, write_text

_PIECE_LIMIT_S = 470
_DETECTORS = "mghad_dinov2", "mghad_dinov2_gpu", "mghad_r50_12e", "mghad_swinl_12e"
_RECOGNISERS = "timeline_pose", "timeline_rgb", "gesture_pose", "bmp_egobi_45e"
_BENCHMARKS = (
    *("train-r50", "train-swinl", "train-swinl-graphs", "train-dinov2", "infer-r50", "attention"),
    *("train-bmp", "timeline-step", "predict-dinov2"),
)

Command = list[Any]


def _data(out: Path) -> tuple[Path, Path]:
    """Synthetic boxes and clips."""
    from mmhand.annotations.prepare_fha import prepare_fha_kitchens
    from mmhand.synthetic.kitchen import render_kitchens
    from mmhand.synthetic.workshop import render_workshop

    kitchens, boxes, clips = (out / "data" / name for name in ("kitchens", "boxes", "clips"))
    if not (clips / "val.csv").exists():
        render_kitchens(kitchens, train_scenes=40, val_scenes=8)
        splits = {name: kitchens / f"{name}.csv" for name in ("train", "val")}
        prepare_fha_kitchens(splits, kitchens / "videos", boxes)
        render_workshop(clips, train_videos=2, val_videos=1, repeats=1)
    return boxes, clips


def _train_resume_test(config: str, data: Path, folder: Path) -> list[Command]:
    places = "--data", data, "--work-dir", folder
    train = ["mmhand", "train", config, *places, "--no-pretrained", "--no-validate", "--seed", 0]
    options = "--cfg-options", "default_hooks.checkpoint.interval=1"
    return [
        [*train, "--overwrite", *options, "train_cfg.max_epochs=1"],
        [*train, "--resume", *options, "train_cfg.max_epochs=2"],
        ["mmhand", "test", config, folder / "epoch_2.pth", *places],
    ]


def pieces(out: Path, device: str) -> Iterator[tuple[str, list[Command]]]:
    """Each one's commands, as what follows ``python -m``."""
    boxes, clips = _data(out)
    yield "tests", [["pytest", "-q", "-m", "gpu"]]
    for config in (*_DETECTORS, *_RECOGNISERS):
        data = boxes if config in _DETECTORS else clips
        yield config, _train_resume_test(config, data, out / config)
    for case in _BENCHMARKS:
        flags = "--sizes", "large", "--device", device, "--out", out / case
        yield case, [["benchmarks", case, *flags]]


def run_piece(
    commands: list[Command], log: Path, limit_s: float = _PIECE_LIMIT_S
) -> dict[str, Any]:
    """Whether all of `commands` passed in time, and the last line that one printed."""
    start, outcome = time.monotonic(), "passed"
    with log.open("w") as file:
        for command in commands:
            line = [sys.executable, "-m", *map(str, command)]
            process = subprocess.Popen(line, stdout=file, stderr=file, start_new_session=True)
            try:
                if process.wait(start + limit_s - time.monotonic()):
                    outcome = "failed"
            except subprocess.TimeoutExpired:
                outcome = "timed out"
            finally:
                with suppress(ProcessLookupError):  # its workers would hold on to the GPU
                    os.killpg(process.pid, signal.SIGKILL)
            if outcome != "passed":
                break
    last = log.read_text(errors="replace").strip().rpartition("\n")[2]
    return {"outcome": outcome, "seconds": round(time.monotonic() - start), "last": last}


def _row(name: str, result: dict[str, Any] | None) -> str:
    if result is None:
        return f"| {name} | not run | | |"
    detail = "" if result["outcome"] == "passed" and name != "tests" else result["last"]
    if name in CASES and result["outcome"] == "passed":
        _, size, ours, baseline, ratio, _, peak = result["last"].strip("| ").split(" | ")
        detail = f"{size}: {ours} s" + f" against {baseline} s, {ratio}" * bool(ratio)
        detail += f"; {peak} GB"
    return f"| {name} | {result['outcome']} | {result['seconds']} | {detail.replace('|', '/')} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("names", nargs="*", help="run these pieces, even if they have passed")
    parser.add_argument("--next", action="store_true", help="run one piece that has not been run")
    parser.add_argument("--out", type=Path, default=Path("work_dirs/gpu-check"))
    parser.add_argument("--without-gpu", action="store_true", help="try the pieces on the CPU")
    args = parser.parse_args()
    has_gpu = [sys.executable, "-c", "import torch; assert torch.cuda.is_available()"]
    if not args.without_gpu and subprocess.run(has_gpu, capture_output=True).returncode:
        parser.error("torch finds no GPU here")
    device = "cpu" if args.without_gpu else "cuda"
    todo, record = dict(pieces(args.out, device)), args.out / f"{device}.json"
    if unknown := set(args.names) - set(todo):
        parser.error(f"no such piece: {sorted(unknown)}; there are {', '.join(todo)}")
    results = json.loads(record.read_text()) if record.exists() else {}
    left = [name for name in todo if results.get(name, {}).get("outcome") != "passed"]
    for name in args.names or ([n for n in left if n not in results][:1] if args.next else left):
        print(f"{name} ...", flush=True)
        results[name] = run_piece(todo[name], args.out / f"{name}.log")
        write_json(record, results, indent=2)
    header = f"| Piece ({device}) | Outcome | Seconds | Result |", "|" + " --- |" * 4
    table = "\n".join([*header, *(_row(name, results.get(name)) for name in todo)])
    write_text(record.with_suffix(".md"), table + "\n")
    print(table)
    sys.exit(any(result["outcome"] != "passed" for result in results.values()))


if __name__ == "__main__":
    main()
