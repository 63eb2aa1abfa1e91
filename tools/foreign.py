"""Building for another system on Linux, with Zig's compiler and that system's Python and NumPy."""

import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from commands import Words, run, zig

VERSION = "{}.{}".format(*sys.version_info)


def compilers(target: str) -> dict[str, str]:
    return {"CC": shlex.join(zig("cc", target)), "CXX": shlex.join(zig("c++", target))}


class Platform(NamedTuple):
    """Its names, to conda and in a wheel's tag, and its extensions' suffix."""

    conda: str
    tag: str
    suffix: str

    def fetch_python(self, folder: Path) -> Path:
        """conda-forge's, of this Python's version."""
        if not folder.exists():
            create = ["micromamba", "create", "--yes", "--no-rc", "--channel", "conda-forge"]
            run([*create, "--platform", self.conda, "--prefix", folder, f"python={VERSION}"])
        return folder

    def fetch_packages(self, folder: Path, requirements: Words) -> None:
        options = ["--no-compile", "--only-binary", ":all:", "--platform", self.tag]
        run([sys.executable, "-m", "pip", "install", *options, "--target", folder, *requirements])

    def settings(self, folder: Path) -> dict[str, str]:
        """The variables that point a build at the headers, which this fetches into `folder`."""
        python = self.fetch_python(folder / "python")
        self.fetch_packages(folder, ["numpy"])
        headers = [next(python.glob("include/**/Python.h")).parent, folder / "numpy/_core/include"]
        return {
            "CPPFLAGS": shlex.join(f"-I{path}" for path in headers),
            "LDFLAGS": shlex.join(f"-L{path}" for path in python.glob("libs")),
            "SETUPTOOLS_EXT_SUFFIX": self.suffix.format(VERSION.replace(".", "")),
        }


WINDOWS = Platform("win-64", "win_amd64", ".cp{}-win_amd64.pyd")
