import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).parent / "tools"))
from build_library import build_library


class BuildWithLibrary(build_ext):
    """Put libfastact and its header into the package, and link the extension to them."""

    def run(self) -> None:
        library = build_library(Path(self.build_temp, "libfastact").resolve())
        package = Path(self.get_ext_fullpath("fastact._native")).parent
        for file, folder in ((library, "lib"), (Path("include/fastact.h"), "include")):
            self.mkpath(str(package / folder))
            self.copy_file(str(file), str(package / folder))
        self.library_dirs.append(str(library.parent))
        super().run()


extensions = [
    Extension(
        f"fastact.{source.stem}",
        [str(source)],
        include_dirs=["cext", "include", numpy.get_include()],
        libraries=["fastact"],
        runtime_library_dirs=["@loader_path/lib" if sys.platform == "darwin" else "$ORIGIN/lib"],
        extra_compile_args=["-O2", "-g0"],
    )
    for source in Path("fastact").glob("*.pyx")
]
setup(
    ext_modules=cythonize(extensions, build_dir="build"),
    cmdclass={"build_ext": BuildWithLibrary},
)
