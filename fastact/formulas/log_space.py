"""Into log space, and sums and differences within it."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import decay, reduce_by_ln2, times_expm1, times_power_of_two
    from fastact.formulas.log import for_positive, log, log_from_parts, log_parts
    from fastact.formulas.prelude import *
    from fastact.formulas.softplus import softplus_tail


@cython.cfunc
def over_pole(grad: vec, divisor: vec, x: vec) -> vec:
    """grad / divisor, where that is 0 at x = 0 and undefined below. A zero grad stays 0 there."""
    if any_lane(not_below(0.0, x)):
        divisor = where(x < 0.0, NAN, where((grad == 0.0) & (x == 0.0), 1.0, fabs(divisor)))
    return grad / divisor


# Worst in float32: 1.56 ULP at 0.40713924, on generic.
@cython.cfunc
def logit(x: vec) -> vec:
    """log(x / (1 - x)), whose size is log((1 - u) / u) for u = min(x, 1 - x).

    Choose n so that v = u / 2**n is near 1 - u, and let t = 2 (1 - u - v) / (1 - u + v). Then

        log((1 - u) / u) = log((2 + t) / (2 - t)) - n ln 2 = t + t**3 P(t*t) - n ln 2

    Close to 1/2, n is 0 and t is exactly 2 - 4u, so nothing cancels.
    """
    u = at_most(x, 1.0 - x)
    lifted = u if TABLES else u * LIFT  # since it may be subnormal
    n = exponent(lifted * fma(u, 2.67, 1.335))  # that is about 1.4 u / (1 - u)
    scaled = times_power_of_two(lifted, -n)
    t = ((0.5 - scaled) + (0.5 - u)) / fma(scaled - u, 0.5, 0.5)
    square = t * t
    near = fma(t * square, polynomial(square, LOG_RATIO_SERIES), t)
    size = fma(n if TABLES else n - 60.0, -LN2, near)
    return with_sign(for_positive(u, size, INFINITY), x - 0.5)


# Worst in float32: 2.05 ULP at 0.14660516, on avx512.
@cython.cfunc
def logit_backward(grad: vec, x: vec) -> vec:
    variance = x * (1.0 - x)
    return over_pole(grad, variance, variance)


@cython.cfunc
def decay_and_rest(x: vec) -> tuple[vec, vec]:
    """exp(-x) and 1 - exp(-x), for x >= 0."""
    r, n, _ = reduce_by_ln2(-clip(x, 0.0, EXP_LIMIT), ROUNDER)
    growth = fma(r * r, polynomial(r, EXPM1_SERIES), r)
    base = power_of_two(n if TABLES else at_least(n, -60.0))
    e = fma(base, growth, base) if TABLES else ldexp(1.0 + growth, n)
    return e, fma(-base, growth, 1.0 - base)


# Worst in float32: 3.27 ULP at 1.7329305, on avx512.
@cython.cfunc
def log1mexp(x: vec) -> vec:
    return logdiffexp(-0.0, -x)


# Worst in float32: 2.53 ULP at 0.40789807, on avx512.
@cython.cfunc
def log1mexp_backward(grad: vec, x: vec) -> vec:
    e, rest = decay_and_rest(x)
    return over_pole(grad * e, rest, x)


# Worst in float32: 1.65 ULP at 1.3057882, on avx512.
@cython.cfunc
def softplus_inverse(x: vec, beta: vec) -> vec:
    """log(exp(z) - 1) / beta, where z = beta x."""
    z = beta * x
    lifted = times_expm1(LIFT, clip(z, 0.0, SATURATION))  # since it may be subnormal
    v, n = log_parts(lifted)
    y = for_positive(z, log_from_parts(v, n - 60.0), -INFINITY)
    if any_lane(beta != 1.0):
        faint: mask = z < SMALLEST  # z has lost digits, but expm1(z) = beta x
        if any_lane(faint):
            y = where(faint, log(x) + log(beta), y)
        y = y / beta
    return where(z > SATURATION, x, y)


# Worst in float32: 1.94 ULP at 0.2925471, on generic.
@cython.cfunc
def softplus_inverse_backward(grad: vec, x: vec, beta: vec) -> vec:
    rest = times_expm1(-1.0, -clip(beta * x, 0.0, SATURATION))
    return over_pole(grad, where(grad == 0.0, keep_nan(x, 1.0), rest), x)


@cython.cfunc
def gap_between(a: vec, b: vec) -> tuple[vec, vec, vec]:
    """The larger one, and the other's distance from it in two parts. Equal infinities have none."""
    high = at_least(a, b)
    low = at_most(b, a)
    return high, where(a == b, 0.0, high - low), lost_from_sum(high, -low)


@cython.cfunc
def logaddexp(a: vec, b: vec) -> vec:
    """max(a, b) + tail, where tail = log(1 + exp(-|a - b|)) and |a - b| = gap + lost.

    `lost` counts only for a large gap. There the tail is exp(-gap) exp(-lost) = tail (1 - lost).
    """
    high, gap, lost = gap_between(a, b)
    tail = softplus_tail(gap)
    return high + fma(-lost, tail, tail)


@cython.cfunc
def logaddexp_backward(grad: vec, a: vec, b: vec) -> tuple[vec, vec]:
    high, gap, lost = gap_between(a, b)
    ratio = decay(gap)
    ratio = fma(-lost, ratio, ratio)
    impossible: mask = (a == -INFINITY) & (b == -INFINITY)  # an empty row, to logsumexp
    larger = where(impossible, 0.0, 1.0 / (1.0 + ratio))
    leads: mask = a == high
    da = chain(grad, where(leads, larger, ratio * larger))
    return da, chain(grad, where(leads, ratio * larger, larger))


@cython.cfunc
def logdiffexp(a: vec, b: vec) -> vec:
    """a + log(1 - exp(-gap)), where gap = a - b. The exp and the log share one division.

        exp(-gap) = 2**n (c - r) / (c + r)          where gap = r - n log(2), and c = r coth(r/2)
        1 - exp(-gap) = 2**m (1 + s) / (1 - s)      whose log is m log(2) + 2 atanh(s)

    So s = top / (top + 2**(m + 1) (c + r)), where top = (1 - 2**m - 2**n) c + (1 - 2**m + 2**n) r.
    """
    gap = a - b
    # a - b = gap + lost, exactly if |a| <= |b| (Dekker). Otherwise its effect is small beside a.
    lost = a - (gap + b)
    n = fma(gap, -LOG2_E, ROUNDER) - ROUNDER
    r = fma(n, LN2_HIGH, gap) + fma(n, LN2_LOW, lost)
    c = polynomial(r * r, COTH_SERIES)
    near = at_most(gap, 1.3)
    m = exponent(near * fma(near, -0.475, 1.405))  # that is about 1.4 times 1 - exp(-gap)
    far: mask = gap > EXP_LIMIT
    power = ldexp(1.0 if TABLES else where(far, 0.0, 1.0), n)  # a far n is beyond LDEXP_REACH
    twice = times_power_of_two(2.0, m)
    spare = fma(twice, -0.5, 1.0)
    top = fma(spare - power, c, product(spare + power, r))
    s = top / fma(twice, c, fma(twice, r, top))
    square = product(s, s)
    y = fma(s, fma(square, polynomial(square, ATANH_NEAR_SERIES), 2.0), fma(m, LN2, a))
    y = where(far, a, y)
    close: mask = not_below(LEAST_GAP, gap)  # 1 - 2**m has rounded, or there is no gap at all
    if any_lane(close):
        y = where(close, a + fma(gap, -0.5, log(gap)), y)
        y = where((a == -INFINITY) & (b == -INFINITY), a, y)
    return y


@cython.cfunc
def logdiffexp_backward(grad: vec, a: vec, b: vec) -> tuple[vec, vec]:
    """da = grad / (1 - e) and db = -e da, where e = exp(b - a)."""
    impossible: mask = (a == -INFINITY) & (b == -INFINITY)  # as in `logaddexp`, they get 0
    gap = where(impossible, INFINITY, a - b)
    e, rest = decay_and_rest(gap)
    lost = e * lost_from_sum(a, -b)
    da = over_pole(where(impossible, 0.0, grad), rest + lost, gap)
    return da, chain(da, lost - e)
