"""``mmhand env``."""

import argparse
from typing import Any

from mmhand.cli.common import add_command


def add_commands(commands: Any) -> None:
    add_command(commands, "env", _env, "print the versions, the repairs in force and the kernel")


def _env(args: argparse.Namespace) -> None:
    from mmhand.apis.environment import describe_environment

    print("\n".join(describe_environment()))
