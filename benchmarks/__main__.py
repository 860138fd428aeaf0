"""Runs each side of each case in a process of its own, and writes a table and JSON."""

import argparse
import itertools
import json
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import commands, detection, recognition, timelines, waiting
from benchmarks.case import Setting
from mmhand.files import write_json, write_text

_MODULES = detection, recognition, timelines, commands, waiting
CASES = {name: case for module in _MODULES for name, case in module.CASES.items()}
_READY, _RESULT = "ready to be timed", "result: "


def measure(name: str, setting: Setting) -> dict[str, Any]:
    work = CASES[name].build(setting)
    cuda = (
        sys.modules["torch"].cuda if setting.device == "cuda" and "torch" in sys.modules else None
    )

    print(f"\n{_READY}", flush=True)
    input()

    def timed(calls: int) -> list[float]:
        """The device is waited for only at the end, since a run does not wait between steps."""
        clock = [time.perf_counter()]
        for call in range(calls):
            work.run()
            if cuda and call == calls - 1:
                cuda.synchronize()
            clock.append(time.perf_counter())
        return [end - start for start, end in itertools.pairwise(clock)]

    warm_up, times = sum(timed(work.warm_ups)), timed(work.repeats)
    scopes = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(scope).ru_maxrss for scope in scopes) * 1024
    return {
        "size": work.size,
        "seconds": statistics.mean(times),
        "median_seconds": statistics.median(times),
        "warm_ups": work.warm_ups,
        "warm_up_seconds": warm_up,
        "peak_gb": ((cuda and cuda.max_memory_reserved()) or peak) / 1e9,
    }


class Side:
    """A process that sets up its work at once, and runs it when `result` is asked for."""

    def __init__(self, name: str, setting: Setting) -> None:
        command = [sys.executable, "-m", "benchmarks", name, "--device", setting.device]
        command += ["--sizes", "large" if setting.large else "small", "--side", setting.side]
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        self._side, self._printed = setting.side, ""
        self._process = subprocess.Popen(
            [*command, "--out", str(setting.folder)], stderr=subprocess.STDOUT, text=True, **pipes
        )

    def wait_until_ready(self) -> "Side":
        self._printed = "".join(itertools.takewhile(f"{_READY}\n".__ne__, self._process.stdout))
        return self

    def result(self) -> dict[str, Any]:
        lines = (self._printed + self._process.communicate("\n")[0]).strip().splitlines()
        if self._process.returncode:
            return {"side": self._side, "error": lines[-1] if lines else "killed"}
        found = next(line for line in lines if line.startswith(_RESULT))
        return {"side": self._side, **json.loads(found.removeprefix(_RESULT))}


def measure_sides(name: str, settings: list[Setting]) -> list[dict[str, Any]]:
    """One at a time. On a GPU, where setting up takes longer than the work, they set up together."""
    sides: Any = (Side(name, setting) for setting in settings)
    if settings[0].device == "cuda":
        return [side.result() for side in [side.wait_until_ready() for side in list(sides)]]
    return [side.wait_until_ready().result() for side in sides]


def table_row(result: dict[str, Any]) -> str:
    ours, others = result["sides"][0], [side for side in result["sides"][1:] if "seconds" in side]
    errors = "; ".join(f"{s['side']}: {s['error']}" for s in result["sides"] if "error" in s)
    cells = [result["title"], ours.get("size", ""), "", "", "", "", ""]
    if "seconds" in ours:
        # What loading, compiling and recording add to a run, once.
        extra = max(ours["warm_up_seconds"] - ours["warm_ups"] * ours["seconds"], 0)
        cells[2], cells[5], cells[6] = (
            f"{ours['seconds']:.3g}",
            f"{extra:.1f}",
            f"{ours['peak_gb']:.3g}",
        )
    if "seconds" in ours and others:
        best = min(others, key=lambda side: side["seconds"])
        cells[3], cells[4] = f"{best['seconds']:.3g}", f"{best['seconds'] / ours['seconds']:.2f}x"
        cells[6] += f" / {best['peak_gb']:.3g}"
    return "| " + " | ".join(cells) + f" |{errors and ' ' + errors}"


def hardware(device: str) -> str:
    import torch

    from mmhand.engine.precision import has_fast_bf16

    name = torch.cuda.get_device_name() if device == "cuda" else platform.machine()
    precision = "bf16" if has_fast_bf16(torch.device(device)) else "fp32"
    return f"{name}, {torch.get_num_threads()} CPU threads, torch {torch.__version__}, mmhand in {precision}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: cuda if there is one")
    parser.add_argument(
        "--sizes", nargs="+", choices=["small", "large"], default=["small", "large"]
    )
    parser.add_argument("--out", type=Path, default=Path("work_dirs/bench"))
    parser.add_argument("--side", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {sorted(unknown)}")
    if args.side:
        setting = Setting(args.side, args.sizes == ["large"], args.device, args.out)
        print(f"\n{_RESULT}{json.dumps(measure(args.cases[0], setting))}")
        return

    # Asked in another process: a child inherits its parent's peak memory.
    ask = "import torch; from benchmarks.__main__ import hardware as h; "
    ask += (
        f"d = {args.device!r} or ('cuda' if torch.cuda.is_available() else 'cpu'); print(d, h(d))"
    )
    device, machine = (
        subprocess.check_output([sys.executable, "-c", ask], text=True).strip().split(" ", 1)
    )
    header = [
        "Work",
        "Size",
        "mmhand (s)",
        "Baseline (s)",
        "Speed-up",
        "Start-up (s)",
        "Peak GB, mmhand / baseline",
    ]
    lines = [machine, "", "| " + " | ".join(header) + " |", "|" + " --- |" * len(header)]
    print(*lines, sep="\n")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.cases or [n for n, case in CASES.items() if case.can_run(device)]:
            case = CASES[name]
            sides = ("mmhand", *((device == "cuda" and case.gpu_baselines) or case.baselines))
            pairs = itertools.product(args.sizes, sides)
            settings = [
                Setting(side, size == "large", device, Path(folder, size)) for size, side in pairs
            ]
            all_sides = measure_sides(name, settings)
            for first in range(0, len(all_sides), len(sides)):
                measured = all_sides[first : first + len(sides)]
                results.append({"case": name, "title": case.title, "sides": measured})
                lines.append(table_row(results[-1]))
                print(lines[-1], flush=True)
                write_json(
                    args.out / f"{device}.json", {"hardware": machine, "results": results}, indent=2
                )
                write_text(args.out / f"{device}.md", "\n".join(lines) + "\n")
    sys.exit(any("error" in side for result in results for side in result["sides"]))


if __name__ == "__main__":
    main()
