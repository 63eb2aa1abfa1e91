"""A module can wait for another library's import, and that library does not notice."""

import sys
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec

import pytest

from fastact.import_hooks import import_after


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes the modules `library` and `follower`, given the code of the second."""

    def write(code):
        (tmp_path / "library.py").write_text("loader = __loader__\nis_complete = True")
        (tmp_path / "follower.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)

    yield write
    for name in "library", "follower":
        sys.modules.pop(name, None)


def test_the_follower_comes_right_after_the_library(write):
    write("from library import is_complete")
    import_after("library", "follower")
    assert find_spec("library").loader.get_filename().endswith("library.py")
    assert not {"library", "follower"} & {*sys.modules}
    library = import_module("library")
    assert sys.modules["follower"].is_complete
    assert type(library.loader) is type(library.__spec__.loader) is SourceFileLoader


def test_it_comes_at_once_if_the_library_is_there(write):
    write("")
    import_module("library")
    import_after("library", "follower")
    assert "follower" in sys.modules


def test_its_failure_is_only_a_warning(write):
    write("raise ImportError('too old')")
    import_after("library", "follower")
    with pytest.warns(UserWarning, match="fastact cannot work with this library: too old"):
        assert import_module("library").is_complete


def test_a_library_that_is_missing_stays_so():
    import_after("no_such_library", "follower")
    assert find_spec("no_such_library") is None
