"""Checks that pip finds wheels for all that the Makefile installs, on machines other than this one.

Nothing is installed, and nothing is run there.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# sys_platform, platform_system and platform_machine, and the wheels that the machine takes.
MACHINES = {
    "macOS 14 on Apple silicon": ("darwin Darwin arm64", ["macosx_14_0_arm64"]),
    "Arm Linux": (
        "linux Linux aarch64",
        ["manylinux2014_aarch64", *(f"manylinux_2_{glibc}_aarch64" for glibc in range(17, 36))],
    ),
}
# --platform chooses the wheels, but pip would still judge each requirement's marker by this machine.
PIP_ELSEWHERE = """
import runpy, sys
from pip._vendor.packaging import markers
there = dict(zip(("sys_platform", "platform_system", "platform_machine"), sys.argv.pop(1).split()))
markers.default_environment = lambda here=markers.default_environment(): {**here, **there}
runpy.run_module("pip", run_name="__main__")
"""


def resolves(machine: str, tags: list[str], *requirements: str) -> bool:
    with tempfile.TemporaryDirectory() as target:
        command = [sys.executable, "-c", PIP_ELSEWHERE, machine, "install", "--dry-run", "--quiet"]
        command += ["--ignore-installed", "--only-binary=:all:", f"--target={target}"]
        command += [f"--platform={tag}" for tag in tags]
        return subprocess.run([*command, *requirements]).returncode == 0


def main() -> None:
    steps = [f"{ROOT}[test]"], ["--no-deps", "mmaction2>=1.2,<1.3"]
    failed = False
    for name, (machine, tags) in MACHINES.items():
        found = all(resolves(machine, tags, *step) for step in steps)
        print(f"{name}: {'resolves' if found else 'does not resolve'}", flush=True)
        failed |= not found
    sys.exit(failed)


if __name__ == "__main__":
    main()
