"""Render tools/templates from the catalogue.

`python tools/generate.py` rewrites the committed files, whose templates are under `source/`.
The build renders those under `build/` into its own folder.
"""

import ast
import runpy
from pathlib import Path

import jinja2

ROOT = Path(__file__).resolve().parent.parent
TEMPLATES = ROOT / "tools" / "templates"
FORMULAS = ROOT / "fastact" / "formulas"


def formula_files(pattern: str) -> list[str]:
    """Those that Cython compiles. The others have twins in C++ or in fastact/kernels."""
    paths = sorted(FORMULAS.glob(pattern))
    return [
        p.relative_to(ROOT).as_posix() for p in paths if "@cython.cfunc" in p.read_text("utf-8")
    ]


def coefficients() -> dict[str, object]:
    """Run coefficients.py without its one import, which would load the package."""
    names = runpy.run_path(str(FORMULAS / "lanes.py"))
    module = ast.parse((FORMULAS / "coefficients.py").read_text("utf-8"))
    module.body = [node for node in module.body if isinstance(node, ast.Assign)]
    exec(compile(module, "coefficients.py", "exec"), names)
    return names


def render(folder: str) -> dict[Path, str]:
    """The text of each template in `folder`, by its path there less the `.j2`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # Run by path, because importing the package needs a backend, which the build has yet to make.
    environment.globals.update(runpy.run_path(str(ROOT / "fastact" / "catalogue.py")))
    environment.globals.update(formula_files=formula_files, COEFFICIENTS=coefficients())
    return {
        path.relative_to(TEMPLATES / folder).with_suffix(""): environment.get_template(
            path.relative_to(TEMPLATES).as_posix()
        ).render()
        for path in sorted((TEMPLATES / folder).rglob("*.j2"))
    }


def write(files: dict[Path, str], destination: Path) -> None:
    """Leave unchanged files alone, so that nothing is rebuilt on their account."""
    for name, text in files.items():
        path = destination / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write(render("source"), ROOT)
