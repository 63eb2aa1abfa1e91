"""The worst input that stands above a formula still has the error that stands beside it."""

import re
from pathlib import Path

import numpy as np
import pytest

import fastact
from oracle.cases import CASES

FORMULAS = sorted(Path(fastact.__file__).parent.glob("formulas/*.py"))
SOURCE = "".join(file.read_text(encoding="utf-8") for file in FORMULAS)
RECORD = r"# Worst in float32: (\S+) ULP at (\S+), on (avx512|avx2|generic)\.\n@.*\ndef (\w+)"
RECORDS = {kernel: record for *record, kernel in re.findall(RECORD, SOURCE)}


def test_every_record_is_read():
    assert len(RECORDS) == SOURCE.count("# Worst") > 0


@pytest.mark.parametrize("kernel", RECORDS)
def test_worst_input(kernel, backend):
    recorded, at, isa = RECORDS[kernel]
    (case,) = (case for case in CASES if case.kernel == kernel)
    x = np.float32([at])
    case.check(x)
    if backend == "cython" and fastact.info()["isa"] == isa:
        error = case.judge(x, case(x)).error  # a record is rounded up to two decimals
        assert float(recorded) - 0.01 < error <= float(recorded), (
            f"the record is stale: `python tools/sweep {kernel} --on avx512 avx2 generic` renews it"
        )
