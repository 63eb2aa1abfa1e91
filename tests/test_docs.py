"""The manual's Python code runs, and its links lead somewhere."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import fastact

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("benches/*.md"))]
OPTIONAL = {"dask", "jax", "numba", "pandas", "polars", "scipy", "threadpoolctl", "torch", "xarray"}
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def program(page):
    """The page's Python blocks as one program, each line keeping its number for tracebacks."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        indent, language, body = block.groups()
        if language == "python":
            code += "\n" * (text.count("\n", 0, block.start(3)) - code.count("\n"))
            code += re.sub(f"(?m)^{indent}", "", body)
    return code


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*filter(program, PAGES)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path):
    code = program(page)
    for library in OPTIONAL.intersection(re.findall(r"(?m)^(?:import|from) (\w+)", code)):
        if not find_spec(library):
            pytest.skip(f"{library} is not installed")
    if "fastact.ufuncs" in code and "cython" not in fastact.available_backends():
        pytest.skip("the compiled backend is not installed")

    # In a process of its own, because a page may change settings.
    script = tmp_path / f"{page.name}.py"
    script.write_text(code, encoding="utf-8")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)(.*?)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_gallery_shows_every_picture():
    gallery = prose(ROOT / "docs" / "gallery.md")
    pictures = {path.name for path in (ROOT / "docs" / "gallery").iterdir()}
    assert set(re.findall(r"\(gallery/(.*?)\)", gallery)) == pictures
