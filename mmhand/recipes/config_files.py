"""Finds a config by its path or its name."""

from pathlib import Path

from mmengine import Config

import mmhand
from mmhand.errors import InputError
from mmhand.files import PathLike

CONFIG_DIR = Path(mmhand.__file__).parent / ".mim" / "configs"


def load_config(name: PathLike) -> Config:
    """A config file, or one of ours by its name: ``mghad_tiny`` or ``configs/mghad/mghad_tiny.py``."""
    path = Path(name)
    if not path.is_file():
        ours = {
            file.stem: file
            for file in CONFIG_DIR.glob("*/*.py")
            if file.with_name("metafile.yml").exists()
        }
        if path.stem not in ours or path.parts[:-2] not in ((), ("configs",)):
            raise InputError(f"{name}: no such config. Ours are {', '.join(sorted(ours))}.")
        path = ours[path.stem]
    return Config.fromfile(path)
