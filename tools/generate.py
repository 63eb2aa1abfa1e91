"""Render tools/templates from the catalogue.

`python tools/generate.py` rewrites the committed files, whose templates are under `source/`.
The build renders those under `build/` into its own folder.
"""

import ast
import importlib.util
import runpy
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from types import ModuleType

import jinja2

ROOT = Path(__file__).resolve().parent.parent
TEMPLATES = ROOT / "tools" / "templates"
FORMULAS = ROOT / "fastact" / "formulas"


def load_package(folder: str, name: str) -> ModuleType:
    """By path, because importing fastact needs a backend, which the build has yet to make."""
    spec = importlib.util.spec_from_file_location(name, ROOT / folder / "__init__.py")
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


catalogue = load_package("fastact/catalogue", "catalogue")

import c_abi  # noqa: E402
import python_api  # noqa: E402
import row_loops  # noqa: E402


def parse(path: Path) -> ast.Module:
    return ast.parse(path.read_text("utf-8"))


def formula_files(pattern: str) -> list[str]:
    """Those that match and all that they import, less the ones that have twins in Cython or C++."""
    imports: dict[Path, list[Path]] = {}
    waiting = sorted(FORMULAS.glob(pattern))
    for path in waiting:
        nodes = (node for node in ast.walk(parse(path)) if isinstance(node, ast.ImportFrom))
        modules = (ROOT / f"{node.module.replace('.', '/')}.py" for node in nodes)
        imports[path] = [module for module in modules if module.exists()]
        waiting += [module for module in imports[path] if module not in waiting]
    ordered = TopologicalSorter(imports).static_order()
    compiled = (
        path for path in ordered if row_loops.passes.holds_formulas(path.read_text("utf-8"))
    )
    return [path.relative_to(ROOT).as_posix() for path in compiled]


def coefficients() -> dict[str, object]:
    """Run coefficients.py without its one import, which would load the package."""
    names = runpy.run_path(str(FORMULAS / "primitives.py"))
    module = parse(FORMULAS / "coefficients.py")
    module.body = [node for node in module.body if isinstance(node, ast.Assign)]
    exec(compile(module, "coefficients.py", "exec"), names)
    return names


def render(folder: str) -> dict[Path, str]:
    """The text of each template in `folder`, by its path there less the `.j2`.

    A template named MODULE is rendered once for each module of public functions.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES / folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["definition"] = python_api.definition
    modules = sorted({function.module for function in catalogue.FUNCTIONS})
    environment.globals.update(
        vars(catalogue),
        VERSION=runpy.run_path(str(ROOT / "fastact" / "version.py"))["__version__"],
        MODULES=modules,
        COEFFICIENTS=coefficients(),
        C_TYPES=c_abi.TYPES,
        C_ENTRIES=list(c_abi.entries(catalogue.FORMS)),
        formula_files=formula_files,
        ROWS=row_loops.read([ROOT / name for name in formula_files("rows/*.py")], catalogue.LOOPS),
    )
    return {
        Path(name.replace("MODULE", module)).with_suffix(""): template.render(module=module)
        for name in environment.list_templates()
        for template in [environment.get_template(name)]
        for module in (modules if "MODULE" in name else [""])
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
