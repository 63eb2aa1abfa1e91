"""Fixtures for the tests that build fastact again."""

import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def tool():
    """Imports a module of tools/."""
    pytest.importorskip("ninja")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "tools")
        yield import_module


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """What git would commit of the checkout, and so nothing that an earlier build left there."""
    if not shutil.which("git") or not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("repository")
    listing = ["git", "ls-files", "-co", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Everything"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def sdist(repository, tool, tmp_path_factory):
    pytest.importorskip("build.env")  # the folder build/ would pass for the package
    return tool("build_wheels").build_sdist(repository, tmp_path_factory.mktemp("sdist"))
