"""Adds mmhand to the running Python without replacing its torch, NumPy or compiled mmcv.

A plain ``pip install .`` would unpack mmcv-lite over a compiled mmcv: they share one folder.
"""

import re
import subprocess
import sys
import tempfile
from importlib import invalidate_caches, metadata
from pathlib import Path

KEPT = ("torch", "torchvision", "numpy", "mmcv", "mmdet", "mmaction2", "triton")


def pip_install(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "install", *arguments], check=True)


def main() -> None:
    installed = {
        str(each.metadata["Name"]).lower(): each.version for each in metadata.distributions()
    }
    pins = [f"{name}=={installed[name]}" for name in KEPT if name in installed]
    pip_install("--no-deps", str(Path(__file__).resolve().parents[1]))
    invalidate_caches()
    # Read from site-packages: a checkout may hold metadata of its own.
    own = next(iter(metadata.distributions(name="mmhand", path=sys.path[1:])))
    needed = [each for each in own.requires or () if "extra ==" not in each]
    if "mmcv" in installed:
        needed = [each for each in needed if not re.match(r"mmcv-lite\b", each)]
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(pins))
        pip_install("--constraint", str(constraints), *needed)


if __name__ == "__main__":
    main()
