"""Each run lists the tests that passed, and `--except FILE` leaves out those of such a list.

So once more libraries are installed, a second run need only do what the first could not.
"""

from pathlib import Path

PASSED = []


def pytest_addoption(parser):
    parser.addoption(
        "--except",
        action="append",
        default=[],
        metavar="FILE",
        help="leave out the tests listed in FILE, such as .pytest_cache/d/fastact/passed",
    )


def pytest_collection_modifyitems(config, items):
    lists = (Path(file).read_text("utf-8") for file in config.getoption("except"))
    listed = {test for text in lists for test in text.splitlines()}
    config.hook.pytest_deselected(items=[item for item in items if item.nodeid in listed])
    items[:] = [item for item in items if item.nodeid not in listed]


def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        PASSED.append(report.nodeid)


def pytest_sessionfinish(session):
    if hasattr(session.config, "cache") and not hasattr(session.config, "workerinput"):
        (session.config.cache.mkdir("fastact") / "passed").write_text("\n".join(PASSED), "utf-8")
