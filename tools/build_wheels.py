"""On x86-64 Linux, build the sdist and this Python's wheels for Linux and Windows, in dist/.

It needs micromamba, and the packages auditwheel, build, patchelf and ziglang.
"""

import os
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import run
from foreign import WINDOWS, compilers
from generate import ROOT
from systems.windows import ZIG_TARGETS


def build_sdist(source: Path, folder: Path) -> Path:
    run([sys.executable, "-P", "-m", "build", "--sdist", "--outdir", folder, source])
    return newest(folder, "*.tar.gz")


def build_wheel(sdist: Path, folder: Path, tag: str = "", **variables: str) -> Path:
    """From the sdist, so that nothing of an earlier build gets in."""
    options = [f"--config-settings=--build-option=--plat-name={tag}"] * bool(tag)
    options += ["--no-deps", "--no-cache-dir", "--wheel-dir", folder]
    run([sys.executable, "-m", "pip", "wheel", *options, sdist], **variables)
    return newest(folder, f"*{tag}.whl")


def linux_wheel(sdist: Path, folder: Path, **variables: str) -> Path:
    with TemporaryDirectory() as scratch:
        plain = build_wheel(sdist, Path(scratch), **variables)
        repair = [sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", folder, plain]
        run(repair, PATH=os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]]))
    return newest(folder, "*manylinux*.whl")


def windows_wheel(sdist: Path, folder: Path, **variables: str) -> Path:
    with TemporaryDirectory() as scratch:
        settings = WINDOWS.settings(Path(scratch)) | compilers(ZIG_TARGETS["win-amd64"])
        return build_wheel(sdist, folder, WINDOWS.tag, **settings, **variables)


def newest(folder: Path, pattern: str) -> Path:
    return max(folder.glob(pattern), key=lambda path: path.stat().st_mtime)


if __name__ == "__main__":
    print(sdist := build_sdist(ROOT, ROOT / "dist"))
    for build in linux_wheel, windows_wheel:
        print(build(sdist, ROOT / "dist"))
