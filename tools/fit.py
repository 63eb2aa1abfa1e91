"""Compute every constant of the formulas, and write fastact/formulas/coefficients.py."""

import textwrap
from pathlib import Path
from typing import TypeVar

from mpmath import mp, mpf

from fitting import Function, Pieces, fit, fit_pieces, rounded

T = TypeVar("T")
Constant = float | tuple[float, ...] | Pieces

LINEAR = 2 * mp.sqrt(2 / mp.pi)
CUBIC = LINEAR * mpf("0.044715")
LOG2_TOP_WEIGHT = 64
SELU_SCALE = mpf("1.0507009873554805")
SELU_DEPTH = SELU_SCALE * mpf("1.6732632423543772")


def gelu_left_slope(a: mpf) -> mpf:
    return mp.ncdf(-a) - a * mp.npdf(a)


def mills(w: mpf) -> mpf:
    """Phi(-a) exp(a*a/2), as a function of w = a/(a + 3.5)."""
    a = 3.5 * w / (1 - w)
    return mp.ncdf(-a) * mp.exp(a * a / 2)


def dip_over_w(w: mpf) -> mpf:
    """a Phi(-a) exp(a*a/2) / w."""
    return mills(w) * 3.5 / (1 - w)


class Constants(dict[str, Constant]):
    """The constants of one precision. With `steps`, only those that go with `stepped_power`."""

    def __init__(self, bits: int, steps: int = 0) -> None:
        self.bits = bits
        self.add_steps(steps or 1)
        if not steps:
            self.add_limits()
            self.add_exp()
            self.add_tanh()
            self.add_log()
            self.add_gelu()
            self.add_stepped_gelu()

    def pick(self, single: T, double: T) -> T:
        return single if self.bits == 24 else double

    def numbers(self, **values: mpf) -> None:
        self.update({name: rounded(value, self.bits) for name, value in values.items()})

    def fitted(self, name: str, result: tuple[Constant, mpf]) -> None:
        self[name], error = result
        print(
            f"{name:24}{self.bits} bits: error {float(error * 2**self.bits):.2f} x 2**-{self.bits}"
        )

    def series(self, name: str, f: Function, low: mpf, high: mpf, degree: int, **options) -> None:
        self.fitted(name, fit(f, mpf(low), mpf(high), degree, self.bits, **options))

    def pieces(
        self, name: str, f: Function, end: float, bend: float, degree: int, **options
    ) -> None:
        self.fitted(name, fit_pieces(f, end, bend, self.pick(32, 16), degree, self.bits, **options))

    def add_limits(self) -> None:
        bias = self.pick(127, 1023)
        self.numbers(
            LARGEST=(2 - mpf(2) ** (1 - self.bits)) * 2**bias,
            SMALLEST=mpf(2) ** (1 - bias),  # normal number
            LOG_SMALLEST=(1 - bias) * mp.ln2,
            LOG2_SMALLEST=1 - bias,
            LDEXP_REACH=2 * (bias - 1),
            ROUNDER=1.5 * 2 ** (self.bits - 1),  # adding it rounds to a whole number
            # Numbers between these can be squared; the factors bring others in between.
            SQUARE_MIN=mpf(2) ** self.pick(-40, -400),
            SQUARE_MAX=mpf(2) ** self.pick(62, 510),
            SQUARE_GROW=mpf(2) ** self.pick(100, 600),
            SQUARE_SHRINK=mpf(2) ** self.pick(-66, -514),
            SATURATION=self.pick(22, 44),  # x exp(-x) vanishes beside 1
            MODERATE=self.pick(85, 705),  # exp(x) and exp(-x) are normal numbers
            EXP_LIMIT=self.pick(110, 760),  # x exp(-x) underflows to 0
            EXP_WIDE_LIMIT=self.pick(210, 1500),  # exp(-x) over the tiniest number underflows
            SELU_SCALE=SELU_SCALE,
            SELU_DEPTH=SELU_DEPTH,
            SELU_DEPTH_LOW=SELU_DEPTH - rounded(SELU_DEPTH, self.bits),
        )

    def growth(self, name: str, rate: mpf, reach: mpf, degree: int) -> None:
        """exp(rate r) = 1 + r P(r)"""
        f, unit = lambda r: mp.expm1(rate * r) / r, lambda r: mp.exp(rate * r) / r
        self.series(name, f, -reach, reach, degree, unit=unit)

    def add_steps(self, steps: int) -> None:
        """What goes with a table of so many steps from one power of two to the next."""
        rounder = 1.5 * 2 ** (self.bits - 1) / steps
        lowering = mpf(steps > 1) / 8
        self.numbers(STEP_ROUNDER=rounder, LOWERED_ROUNDER=rounder + lowering)
        self.numbers(TOP_KEY=rounder + LOG2_TOP_WEIGHT)
        # Each step, with as much taken from its bits as the key will add.
        table = (rounded(2 ** (mpf(k) / steps), self.bits) - k / steps for k in range(steps))
        self["OCTAVE"] = tuple(step if step >= 1 else (step + 1) / 2 for step in table)

        reach = mpf("0.5") / steps + mpf(2) ** self.pick(-12, -40)  # with room for a low part
        degree = self.pick(5, 10) if steps == 1 else self.pick(2, 5)
        least = degree - (steps == 32)  # costs most of an ULP
        self.growth("DECAY_SERIES", -1, reach * mp.ln2, degree)
        # With 32 steps, a softmax's weight has the difference of two remainders for its own.
        self.growth("EXP2_SERIES", mp.ln2, reach * (2 if steps == 32 else 1), degree)
        self.growth("GAUSSIAN_SERIES", mpf(-0.5), 2 * reach * mp.ln2, least)
        self.series(
            "LOWERED_DECAY",
            lambda r: mp.exp(-r) / 2**lowering,
            -reach * mp.ln2,
            reach * mp.ln2,
            least + 1,
        )

    def add_exp(self) -> None:
        size = 16  # steps of the tables, from one power of two to the next
        ln2_high = rounded(mp.ln2, self.bits - self.pick(9, 12))  # so that n * ln2_high is exact
        self.numbers(
            LOG2_E=1 / mp.ln2,
            LOG2_E_LOW=1 / mp.ln2 - rounded(1 / mp.ln2, self.bits),
            LN2=mp.ln2,
            LN2_HIGH=ln2_high,
            LN2_LOW=mp.ln2 - ln2_high,
            EXP_ROUNDER=1.5 * 2 ** (self.bits - 1) / size,
        )
        self["EXP_STEPS"] = tuple(rounded(2 ** (mpf(k) / size), self.bits) for k in range(size))
        self.numbers(
            LIFT=2**60,  # brings a sum that would overflow back into range
            TOP_WEIGHT=2**LOG2_TOP_WEIGHT,  # of a softmax's largest logit
            # Over twice as far from that logit as another can lie and count, whatever its factor.
            FAR_LOGIT=self.pick(512, 4096),
            # Keeps exp a normal number beyond EXP_LIMIT, on one side or the other.
            LOG2_MARGIN=self.pick(40, 200),
            MARGIN=2 ** self.pick(40, 200),
            # `capped_decay` gives at most about 2**LOG2_CAP, and so is exact up to BELOW_CAP.
            LOG2_CAP=self.pick(40, 300),
            BELOW_CAP=self.pick(27, 200),
        )
        half = mpf("0.5005")
        self.growth("EXP_SERIES", 1, half * mp.ln2, self.pick(5, 10))
        self.growth("EXP_STEP_SERIES", 1, half / size * mp.ln2 * 1.01, self.pick(2, 5))
        self.series(
            "EXPM1_SERIES",
            lambda r: (mp.expm1(r) - r) / r**2,
            -half * mp.ln2,
            half * mp.ln2,
            self.pick(4, 9),
            unit=lambda r: mp.expm1(r) / r**2,
        )

    def add_tanh(self) -> None:
        def over_tanh(name: str, reach: mpf, degree: int) -> None:
            """t / tanh(t) = 1 + t**2 P(t**2)"""
            self.series(
                name,
                lambda s: (mp.sqrt(s) * mp.coth(mp.sqrt(s)) - 1) / s,
                0,
                reach**2,
                degree,
                unit=lambda s: 1 / s,
            )

        def rounding_error(centre: float) -> mpf:
            return abs(rounded(mp.tanh(centre), 24) - mp.tanh(centre))

        over_tanh("OVER_TANH_SERIES", mp.ln2 / 4 * 1.001, self.pick(1, 4))
        # Only float32 has a table. Each centre lies a little below the middle of its step, so that
        # less cancels, at a point whose tanh is all but exactly a float.
        step = mpf(5) / 16
        near = [round(float(k * step - 0.03) * 2**16) for k in range(1, 32)]
        centres = [
            min((j / 2**16 for j in range(k - 64, k + 64)), key=rounding_error) for k in near
        ]
        self.numbers(TANH_RATE=1 / step, TANH_LIMIT=31 * step)
        self["TANH_CENTRES"] = self.pick((0.0, *centres), (0.0,) * 16)
        self["TANH_STEPS"] = tuple(rounded(mp.tanh(c), 24) for c in self["TANH_CENTRES"])
        self.series(
            "TANH_SHRINK_SERIES",
            lambda s: s**1.5 / (mp.sqrt(s) - mp.tanh(mp.sqrt(s))),
            0,
            1,
            self.pick(3, 8),
        )

    def add_log(self) -> None:
        def atanh(name: str, reach: mpf, degree: int) -> None:
            """2 atanh(s) = 2s + s**3 P(s**2)"""
            f, unit = lambda s: (2 * mp.atanh(mp.sqrt(s)) / mp.sqrt(s) - 2) / s, lambda s: 2 / s
            self.series(name, f, 0, reach**2, degree, unit=unit)

        atanh("ATANH_SERIES", mpf(1) / 3, self.pick(3, 8))
        atanh("ATANH_NEAR_SERIES", mpf("0.177"), self.pick(2, 6))
        self.series(
            "COTH_SERIES",  # r coth(r/2) = P(r**2)
            lambda s: mp.sqrt(s) * mp.coth(mp.sqrt(s) / 2),
            0,
            (mp.ln2 / 2 * 1.001) ** 2,
            self.pick(2, 5),
            known=(2.0,),
        )
        self.numbers(LEAST_GAP=mpf(2) ** (2 - self.bits))  # 1 less half of it is a float
        self.numbers(SOFTPLUS_PIECES_END=10)
        if self.bits == 24:
            self.pieces("SOFTPLUS_PIECES", lambda a: mp.log1p(mp.exp(-a)), 10.0, 0.1, 4)
        else:  # unused: a float64 table is half as long, and slower than the formula
            self["SOFTPLUS_PIECES"] = Pieces(0.0, 0.0, (0.0,), ((0.0,),))
        self.series(
            "LOG_RATIO_SERIES",  # log((2 + t)/(2 - t)) = t + t**3 P(t**2), for a ratio up to 1.5
            lambda s: (2 * mp.atanh(mp.sqrt(s) / 2) / mp.sqrt(s) - 1) / s,
            0,
            mpf("0.162"),
            self.pick(2, 6),
            unit=lambda s: 1 / s,
        )

    def add_gelu(self) -> None:
        limit, end = self.pick(14.75, 39.0), self.pick(6.25, 6.5)
        knee_high = rounded(LINEAR / CUBIC, self.bits - 5)  # so that subtracting it is exact
        ln4_high = rounded(2 * mp.ln2, self.bits - self.pick(13, 16))  # exact, times any step
        ln2_high = rounded(mp.ln2 / CUBIC, self.bits - self.pick(9, 12))
        self.numbers(
            GELU_LIMIT=limit,  # the dip and its slope underflow to 0
            GELU_TANH_LIMIT=self.pick(11, 22),
            GELU_PIECES_END=end,
            GELU_TANH_SATURATION=self.pick(5.75, 7.75),  # its cubic passes SATURATION
            # Where it nears MODERATE and BELOW_CAP.
            GELU_TANH_MODERATE=self.pick(9.5, 21),
            GELU_TANH_BELOW_CAP=self.pick(6.125, 13.5),
            LN16=4 * mp.ln2,
            LN4_HIGH=ln4_high,
            LN4_LOW=2 * mp.ln2 - ln4_high,
            NORMAL_PEAK=mp.npdf(0),
            CUBIC=CUBIC,
            THRICE_CUBIC=3 * CUBIC,
            LINEAR=LINEAR,
            KNEE_HIGH=knee_high,
            KNEE_LOW=LINEAR / CUBIC - knee_high,
            CUBIC_LOG2_E=CUBIC / mp.ln2,
            CUBIC_LN2_HIGH=ln2_high,
            CUBIC_LN2_LOW=mp.ln2 / CUBIC - ln2_high,
        )
        last = mpf(limit) / (limit + 3.5)
        self.series(
            "GELU_DIP_SERIES",
            lambda v: dip_over_w(v + 0.375) - 1,
            -0.375,
            last - 0.375,
            self.pick(9, 23),
            unit=lambda v: dip_over_w(v + 0.375),
        )
        self.series(
            "MILLS_SERIES",
            lambda v: mills(v + 0.25),
            -0.25,
            last - 0.25,
            self.pick(8, 21),
            unit=lambda v: mpf("0.25") + (v + 0.25) / (0.75 - v),
        )

        def far(name: str, f: Function, degree: int) -> None:
            """f(a) = P(1/(a*a + LN16)) exp(-a*a/2) MARGIN, beyond the pieces"""

            def factor(v: mpf) -> mpf:
                square = 1 / v - self["LN16"]
                return f(mp.sqrt(square)) * mp.exp(square / 2) / self["MARGIN"]

            self.series(name, factor, *(1 / (a * a + self["LN16"]) for a in (limit, end)), degree)

        far("GELU_FAR_SERIES", lambda a: -a * mp.ncdf(-a), self.pick(3, 10))
        far("GELU_SLOPE_FAR_SERIES", lambda a: gelu_left_slope(a) / a, self.pick(3, 9))
        degree = self.pick(5, 13)
        self.pieces("GELU_PIECES", lambda a: a * mp.ncdf(-a), end, self.pick(0.55, 0.35), degree)
        self.pieces(
            "GELU_SLOPE_PIECES",
            gelu_left_slope,
            end,
            self.pick(0.48, 0.3),
            degree,
            # Around the slope's zero, the bound is on the absolute error.
            unit=lambda a: max(abs(gelu_left_slope(a)), mpf("0.125") if a < 3.25 else 0),
        )

    def add_stepped_gelu(self) -> None:
        """a Phi(-a) = w (1 + v P(v)) exp(-a*a/2), where w = a/(a + pole) and v = w - centre."""
        pole = mpf(245) / 64  # degree 8 will do only near this, and it rounds the least
        excess = mp.ln2 / self["LN2"] - 1  # of the exponent, as the formula reduces it

        def factor(w: mpf) -> mpf:
            a = pole * w / (1 - w)
            return mp.ncdf(-a) * mp.exp(a * a / 2 * (1 + excess)) * (a + pole)

        self.numbers(GELU_POLE=pole, GELU_CENTRE=mp.findroot(lambda w: factor(w) - 1, 0.3))
        if self.bits != 24:  # unused: only float32 has steps without tables
            self["GELU_STEPPED_SERIES"] = (0.0,)
            return
        centre, last = mpf(self["GELU_CENTRE"]), 14.4 / (14.4 + pole)  # the rest underflows
        series, error = fit(
            lambda v: factor(v + centre) - 1,
            -centre,
            last - centre,
            8,
            self.bits,
            known=(0.0,),
            unit=lambda v: factor(v + centre),
        )
        self.fitted("GELU_STEPPED_SERIES", (series[:-1], error))


def wrapped(line: str, indent: str) -> str:
    return textwrap.fill(
        line, 100, initial_indent=indent, subsequent_indent=indent + "    ", break_on_hyphens=False
    )


def module_text() -> str:
    lines = [
        '"""Written by tools/fit.py, which explains each. Names hold the float64 values.',
        "",
        "The dicts replace them in float32, and where `OCTAVE` has 8, 32 or 16 steps.",
        '"""',
        "",
        "from fastact.formulas.primitives import Pieces",
        "",
        "# fmt: off",
        *(wrapped(f"{name} = {value!r}", "") for name, value in Constants(53).items()),
        "",
    ]
    variants = {
        "SINGLE": (24, 0),
        "SINGLE_8": (24, 8),
        "SINGLE_32": (24, 32),
        "DOUBLE_16": (53, 16),
    }
    for variant, arguments in variants.items():
        values = Constants(*arguments).items()
        lines += [f"{variant} = {{", *(wrapped(f'"{k}": {v!r},', "    ") for k, v in values), "}"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    path = Path(__file__).resolve().parent.parent / "fastact" / "formulas" / "coefficients.py"
    path.write_text(module_text(), encoding="utf-8")
