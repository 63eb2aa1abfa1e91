"""A run of the whole suite fails if fastact exports something that no test has called."""

import functools
import os
import sys

import pytest

import fastact
from fastact.catalogue import FUNCTION

CALLED = set()


def _noting_calls(name, function):
    @functools.wraps(function)
    def noted(*arguments, **keywords):
        # A function of the catalogue must meet an independent reference. Those are in one folder.
        test = os.environ.get("PYTEST_CURRENT_TEST", "")
        if name not in FUNCTION or test.startswith("tests/formulas/"):
            CALLED.add(name)
        return function(*arguments, **keywords)

    setattr(sys.modules[function.__module__], name, noted)  # where pickle looks
    return noted


for _name in fastact.__all__:
    setattr(fastact, _name, _noting_calls(_name, getattr(fastact, _name)))


def _is_whole(config):
    narrowing = "keyword", "lf", "deselect", "ignore", "ignore_glob", "except", "collectonly"
    return (
        config.args_source == config.ArgsSource.TESTPATHS
        and config.option.markexpr.partition(" ")[0] in ("", "not")
        and not any(config.getoption(name, None) for name in narrowing)
    )


def pytest_testnodedown(node):
    CALLED.update(getattr(node, "workeroutput", {}).get("called", ()))


def pytest_sessionfinish(session):
    """Only now are the calls of all workers known, so this cannot be a test."""
    config, uncalled = session.config, sorted(set(fastact.__all__) - CALLED)
    if hasattr(config, "workeroutput"):
        config.workeroutput["called"] = list(CALLED)
    elif uncalled and session.exitstatus == pytest.ExitCode.OK and _is_whole(config):
        pytest.exit(f"no test has called {', '.join(uncalled)}", pytest.ExitCode.TESTS_FAILED)
