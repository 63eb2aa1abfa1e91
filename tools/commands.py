"""Running the build's tools, and spelling their command lines as this machine does."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

Words = Sequence[object]


class BuildError(Exception):
    """A tool is missing, or has failed."""


def setting(name: str, default: str = "") -> list[str]:
    """The words of an environment variable. On Windows, a backslash is part of a path."""
    text = os.environ.get(name, default)
    return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)


def command_line(command: Words) -> str:
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([str(word) for word in command])


def run(command: Words, **variables: str) -> str:
    """The output of a command that must succeed."""
    words, environment = [str(word) for word in command], os.environ | variables
    try:
        done = subprocess.run(
            words, input="", capture_output=True, errors="replace", env=environment
        )
    except OSError as error:
        raise BuildError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode:
        lines = (done.stdout + done.stderr).splitlines()
        news = [line for line in lines if "Implicit noexcept" not in line]  # one for each formula
        raise BuildError("\n".join([command_line(words), *news]))
    return done.stdout


def zig(language: str, target: str) -> list[str]:
    """Clang, from the package ziglang. Without a target it would compile for this very CPU."""
    if not (package := find_spec("ziglang")):
        raise BuildError("there is no compiler: run `pip install ziglang`")
    return [str(Path(package.origin).with_name("zig")), language, "-target", target, "-g0"]
