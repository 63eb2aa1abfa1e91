"""The command line, and the suites that it selects."""

import argparse
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import contestants
import draws
from case import DIRECTIONS, FUNCTIONS, SMOOTH, TYPES, Case, K, M, shape_of
from case import parse as parse_case
from suites import ALL_THREADS, BOTH, DEFAULT, DRAWS, PEERS, SUITES, Suite, grid


def _names(known: Collection[str], **groups: Collection[str]) -> Callable[[str], list[str]]:
    groups.setdefault("all", known)

    def parse(text: str) -> list[str]:
        names = [name for word in text.split(",") for name in groups.get(word, [word])]
        if unknown := [name for name in names if name not in known]:
            choices = ", ".join([*known, *groups])
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {choices}")
        return names

    return parse


def _counts(text: str) -> list[int]:
    found = [re.fullmatch(r"([1-9]\d*)([KM]?)", word.upper()) for word in text.split(",")]
    if not all(found):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of counts like 50,64K,32M")
    return [int(match[1]) * {"": 1, "K": K, "M": M}[match[2]] for match in found]


def _threads(text: str) -> list[int]:
    return _counts(text.replace("all", str(ALL_THREADS)))


def _case(text: str) -> Case:
    try:
        return parse_case(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def parse() -> argparse.Namespace:
    listing = "".join(f"  {suite.name:18}{suite.title}\n" for suite in SUITES.values())
    parser = argparse.ArgumentParser(
        "python benches",
        description="Time fastact beside the peers that are installed.",
        epilog=f"suites:\n{listing}  {'all':18}All of those\n"
        f"  {'grid':18}Every combination of the filters' values",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    suites = _names([*SUITES, "grid"], all=SUITES)
    parser.add_argument("suites", nargs="*", type=suites, help=f"default: {' '.join(DEFAULT)}")
    parser.add_argument("--seconds", type=float, default=0.02, help="per row and contestant (0.02)")
    parser.add_argument("--draws", type=int, default=DRAWS, help=f"of the survey ({DRAWS})")
    parser.add_argument(
        "--case", type=_case, action="append", help="one call, as the survey prints it"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every time")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write a summary")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios")

    add = parser.add_argument_group("filters, each a list with commas").add_argument
    add("-f", "--function", type=_names(FUNCTIONS, smooth=SMOOTH), help="names, smooth or all")
    add("-d", "--direction", type=_names(DIRECTIONS), help=", ".join(DIRECTIONS))
    add("-t", "--type", type=_names(TYPES), help=", ".join(TYPES))
    add("-n", "--size", type=_counts, help="elements, as in 50,64K,32M")
    add("-j", "--threads", type=_threads, help="counts, or all")
    for flags, names in (
        (("-i", "--interface"), contestants.INTERFACES),
        (("-p", "--peers"), contestants.PEERS),
    ):
        add(*flags, type=_names(names), help=", ".join(names))
    options = parser.parse_args()
    if options.chart and not find_spec("matplotlib"):
        parser.error("--chart needs matplotlib")
    for path in filter(None, (options.json, options.markdown, options.chart)):
        if not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    return options


def _grids(options: argparse.Namespace) -> list[Suite]:
    cases = grid(
        options.function or SMOOTH,
        threads=options.threads or [1],
        shape=map(shape_of, options.size or [64 * K]),
        dtype=options.type or ["float32"],
        direction=options.direction or BOTH,
    )
    rivals = tuple(options.peers or PEERS)
    return [
        Suite(f"grid-{name}", f"{name} against its peers", cases, subject=name, rivals=rivals)
        for name in options.interface or ["fastact"]
    ]


def _narrowed(suite: Suite, options: argparse.Namespace) -> Suite:
    def passes(case: Case) -> bool:
        filters = (
            (options.function, case.function),
            (options.direction, case.direction),
            (options.type, case.dtype),
            (options.size, case.size),
            (options.threads, case.threads),
            (options.interface, suite.subject),
        )
        return all(wanted is None or value in wanted for wanted, value in filters)

    if suite.name == "survey":  # Filters choose among its draws, so more are drawn.
        drawn = filter(passes, islice(draws.survey(draws.SEED), 1000 * options.draws))
        suite = replace(suite, cases=[*islice(drawn, options.draws)])
        if suite.cases != [*islice(draws.survey(draws.SEED), options.draws)]:
            suite = replace(suite, name="survey (part)")
    unwanted = contestants.PEERS.keys() - (options.peers or contestants.PEERS)
    rivals = tuple(name for name in suite.rivals if name not in unwanted)
    beside = tuple(name for name in suite.beside if name not in unwanted)
    cases = list(filter(passes, suite.cases)) if rivals or not suite.rivals else []
    # Under another name, part of a suite cannot pass for the whole on the performance page.
    name = suite.name if (cases, rivals) == (suite.cases, suite.rivals) else f"{suite.name} (part)"
    return replace(suite, name=name, cases=cases, rivals=rivals, beside=beside)


def selected(options: argparse.Namespace) -> list[Suite]:
    suites, named = [], [name for names in options.suites for name in names]
    if options.case:
        given = Suite(
            "cases", "The given calls", options.case, rivals=tuple(options.peers or PEERS)
        )
        suites += [replace(given, subject=name) for name in options.interface or ["fastact"]]
    for name in named or (() if options.case else DEFAULT):
        suites += _grids(options) if name == "grid" else [_narrowed(SUITES[name], options)]
    return [suite for suite in suites if suite.cases]
