"""What every formula may use. A file imports this with `*`, and other formulas by name."""

from fastact.formulas.basics import *
from fastact.formulas.coefficients import *
from fastact.formulas.primitives import *
