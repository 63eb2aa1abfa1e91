"""What every row algorithm may use."""

from fastact.formulas.prelude import *
from fastact.formulas.rows.access import *
from fastact.formulas.rows.plain import *
from fastact.formulas.rows.totals import *
