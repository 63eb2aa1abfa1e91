"""A list of build steps. Ninja runs them, and repeats only what a change has made stale."""

import sys
from pathlib import Path

import ninja

from commands import Words, command_line, run
from generate import ROOT, write
from job_count import count_jobs

COPY_IF_DIFFERENT = (
    "import filecmp, os, shutil, sys; new, old = sys.argv[1:]; "
    "os.path.exists(old) and filecmp.cmp(new, old, shallow=False) or shutil.copy(new, old)"
)


def _escaped(paths: Words) -> str:
    escapes = str.maketrans({character: f"${character}" for character in "$ :"})
    return " ".join(str(path).translate(escapes) for path in paths)


class Recipe:
    """Paths are relative to the folder, where the commands run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lines = ["rule step", "  command = $line", "  description = $out", "  restat = 1"]

    def add(self, output: str, sources: Words, command: Words, reads: str = "") -> str:
        """`reads` is where the command lists the other files that it has read."""
        self.lines += [f"build {_escaped([output])}: step {_escaped(sources)}"]
        self.lines += [f"  line = {command_line(command).replace('$', '$$')}"]
        self.lines += [f"  depfile = {reads}"] * bool(reads)
        return output

    def translate(self, source: Path, output: str, module: str, directives: str) -> str:
        """Turn Cython into C or C++, as the suffix of `output` says."""
        draft = f"drafts/{output}"
        command = [sys.executable, "-m", "cython", "--depfile", "-I", ROOT, "-I", self.folder]
        command += ["--cplus"] * output.endswith(".cpp")
        command += ["-X", directives, "--module-name", module, source, "-o", draft]
        self.add(draft, [source], command, f"{draft}.dep")
        # pip installs Cython anew for each build. The same translation should cost no compiling.
        return self.add(output, [draft], [sys.executable, "-c", COPY_IF_DIFFERENT, draft, output])

    def build(self) -> None:
        write({Path("build.ninja"): "\n".join([*self.lines, ""])}, self.folder)
        run([Path(ninja.BIN_DIR, "ninja"), "-C", self.folder, "-j", count_jobs()])
