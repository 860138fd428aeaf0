"""Runs each side of each case in a process of its own, and writes a table and JSON."""

import argparse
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

from benchmarks import commands, detection, recognition
from benchmarks.case import Setting
from mmhand.files import write_json, write_text

CASES = {**detection.CASES, **recognition.CASES, **commands.CASES}


def measure(name: str, setting: Setting) -> dict[str, Any]:
    work = CASES[name].build(setting)
    cuda = (
        sys.modules["torch"].cuda if setting.device == "cuda" and "torch" in sys.modules else None
    )

    def timed() -> float:
        start = time.perf_counter()
        work.run()
        if cuda:
            cuda.synchronize()
        return time.perf_counter() - start

    times = [timed() for _ in range(work.warm_ups + work.repeats)]
    scopes = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    peak = max(resource.getrusage(scope).ru_maxrss for scope in scopes) * 1024
    return {
        "size": work.size,
        "seconds": statistics.mean(times[work.warm_ups :]),
        "first_seconds": times[0],
        "peak_gb": ((cuda and cuda.max_memory_reserved()) or peak) / 1e9,
    }


def in_own_process(name: str, setting: Setting) -> dict[str, Any]:
    command = [sys.executable, "-m", "benchmarks", name, "--device", setting.device]
    command += ["--sizes", "large" if setting.large else "small", "--side", setting.side]
    done = subprocess.run([*command, "--out", str(setting.folder)], capture_output=True, text=True)
    if done.returncode:
        return {"side": setting.side, "error": (done.stderr.strip() or "killed").splitlines()[-1]}
    return {"side": setting.side, **json.loads(done.stdout.splitlines()[-1])}


def table_row(result: dict[str, Any]) -> str:
    ours, others = result["sides"][0], [side for side in result["sides"][1:] if "seconds" in side]
    errors = "; ".join(f"{s['side']}: {s['error']}" for s in result["sides"] if "error" in s)
    cells = [result["title"], ours.get("size", ""), "", "", "", "", ""]
    if "seconds" in ours:
        cells[2], cells[5], cells[6] = (
            f"{ours[key]:.3g}" for key in ("seconds", "first_seconds", "peak_gb")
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
        print("\n" + json.dumps(measure(args.cases[0], setting)))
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
        "First call (s)",
        "Peak GB, mmhand / baseline",
    ]
    lines = [machine, "", "| " + " | ".join(header) + " |", "|" + " --- |" * len(header)]
    print(*lines, sep="\n")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name in args.cases or [
            n for n, case in CASES.items() if device == "cuda" or not case.gpu_only
        ]:
            case = CASES[name]
            sides = ("mmhand", *((device == "cuda" and case.gpu_baselines) or case.baselines))
            for size in args.sizes:
                measured = [
                    in_own_process(name, Setting(s, size == "large", device, Path(folder)))
                    for s in sides
                ]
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
