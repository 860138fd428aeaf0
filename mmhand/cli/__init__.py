"""The ``mmhand`` command: argument parsing and progress display, and nothing else.

Each command imports what it needs when it runs, so that ``--help`` is immediate.
"""

import argparse
import sys
import warnings
from collections.abc import Sequence
from contextlib import nullcontext

from mmhand import __version__
from mmhand.cli import (
    check,
    demo,
    env,
    export,
    motion,
    pose,
    predict,
    prepare,
    summary,
    table,
    test,
    train,
)
from mmhand.cli.common import warn, warnings_on_stderr, without_native_logs
from mmhand.cores import share_cores
from mmhand.errors import InputError

# What a light installation lacks, and one on a Mac or on Arm.
_LEFT_OUT = {
    **dict.fromkeys(("torch", "mmengine"), "run `pip install .` in mmhand's folder"),
    "mmaction": 'run `pip install --no-deps "mmaction2>=1.2,<1.3"`',
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mmhand", description="What hands do in video.")
    parser.add_argument("--version", action="version", version=f"mmhand {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    modules = demo, check, pose, prepare, train, test, motion, predict, summary, export, table, env
    for module in modules:
        module.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if args.runs_models and "torch" not in sys.modules:  # or else the process is somebody else's
        share_cores()
    # It is about a call inside mmdet, which a user can do nothing about.
    warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")
    try:
        warnings_on_stderr()
        with without_native_logs() if "model" in args else nullcontext():  # it may run LiteRT
            return args.run(args) or 0
    except InputError as error:
        # An error from a data loader's worker arrives wrapped in that worker's traceback.
        message = str(error).rpartition("errors.InputError: ")[2].strip()
    except ModuleNotFoundError as error:
        if error.name not in _LEFT_OUT:
            raise
        message = f"this needs {error.name}, which is not installed; {_LEFT_OUT[error.name]}"
    except BrokenPipeError:
        return 1
    except OSError as error:
        if not error.strerror:
            raise
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    except KeyboardInterrupt:
        return 130
    warn(message, "error")
    return 1
