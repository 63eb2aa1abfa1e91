"""Nothing is exported without a test that calls it. conftest.py counts, and runs this file last."""

import pytest

from fastact.catalogue import FUNCTION


def test_every_export_has_been_called(callers, request):
    config = request.config
    is_whole = config.args_source == config.ArgsSource.TESTPATHS and not config.option.keyword
    if not is_whole or config.option.lf or hasattr(config, "workerinput"):
        pytest.skip("only a part of the suite has run in this process")
    # A function of the catalogue must meet an independent reference, and those are in one folder.
    untested = [
        name
        for name, folders in callers.items()
        if not ("tests/formulas" in folders if name in FUNCTION else folders)
    ]
    assert untested == []
