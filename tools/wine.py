"""Run Python for Windows on Linux, with a wheel of fastact and what its tests need.

    python tools/wine.py dist/fastact-*-win_amd64.whl -m pytest -q -k "not cluster"

It needs Wine and micromamba, and Python 3.11: later ones make a system call that Wine 8 lacks.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from commands import Words, run
from foreign import WINDOWS


class Wine:
    """A Wine prefix and a Python, in a folder that has no pyvenv.cfg at or above it."""

    def __init__(self, folder: Path) -> None:
        self.home = WINDOWS.fetch_python(folder / "python")
        self.packages = self.home / "Lib" / "site-packages"
        self.variables = {
            "WINEPREFIX": str(folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree=;mshtml=;ucrtbase=n,b",  # Microsoft's own C runtime
        }
        if not (folder / "prefix").exists():
            run(["wine", "winecfg", "-v", "win10"], **self.variables)

    def install(self, wheel: Path, extras: str = "", *requirements: str) -> None:
        """Linux's pip fetches what the wheel needs. Windows's installs it, to make its commands."""
        needs = ["pip", *requirements, "colorama", "tzdata"]  # Linux's pip overlooks the last two
        shutil.rmtree(self.packages)
        WINDOWS.fetch_packages(self.packages, [f"{wheel}{extras}", *needs])
        options = ["--no-index", "--no-deps", "--no-compile", "--force-reinstall"]
        run(self.python("-m", "pip", "install", *options, wheel), **self.variables)

    def python(self, *arguments: object) -> Words:
        return ["wine", self.home / "python.exe", "-P", *arguments]  # never the source folder


def main(wheel: str, *arguments: str) -> int:
    wine = Wine(Path("build", "wine").resolve())
    wine.install(Path(wheel).resolve(), "[test]")
    # Python under Wine can use pipes, but not every file or terminal.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(wine.python(*arguments), env=os.environ | wine.variables, **pipes) as job:
        job.stdin.close()
        while output := job.stdout.read1():
            os.write(sys.stdout.fileno(), output)
    return job.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
