"""Puts the configs, the tools and the start-up hook where an installed mmhand looks for them."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent
MIM_CONTENT = ("configs", "tools", "model-index.yml")

# What mmhand_repairs.pth imports. It leaves the name `mmhand` free for whichever copy a program finds.
START_UP = """\
import os

__path__ = [os.path.join(os.path.dirname(__file__), {compat!r})]

from _mmhand_repairs.import_hook import install_repairs

install_repairs()
"""


class BuildWithConfigs(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            package = ROOT / "mmhand"
            site_packages = Path(self.get_finalized_command("install").install_lib)
        else:
            package = Path(self.build_lib, "mmhand")
            site_packages = Path(self.build_lib)
        shutil.copy(ROOT / "mmhand_repairs.pth", site_packages)
        compat = package.resolve() / "compat" if self.editable_mode else Path("mmhand", "compat")
        (site_packages / "_mmhand_repairs.py").write_text(START_UP.format(compat=str(compat)))

        mim = package / ".mim"
        shutil.rmtree(mim, ignore_errors=True)
        mim.mkdir()
        for name in MIM_CONTENT:
            if self.editable_mode:
                (mim / name).symlink_to(Path("..", "..", name))
            elif (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, mim / name)
            else:
                shutil.copy(ROOT / name, mim)


setup(cmdclass={"build_py": BuildWithConfigs})
