"""The named suites: which cases each one times, against whom, and to what target."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice, product

from case import (
    ELEMENTWISE,
    LOSSES,
    ROW_VALUES,
    SMOOTH,
    SMOOTH_ELEMENTWISE,
    SOFTMAX_FAMILY,
    Case,
    K,
    M,
    shape_of,
)
from draws import SEED, random_rows, survey
from fastact.catalogue import ACTIVATION

PEERS = ("torch", "onnxruntime", "jax", "numpy", "scipy")
ALL_THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@dataclass(frozen=True)
class Suite:
    """A row's ratio is (the fastest rival's time + allowance) / the subject's time."""

    name: str
    title: str
    cases: list[Case]
    mean: float | None = None  # the target for the geometric mean of the ratios
    worst: float | None = None  # the target for every row
    worst_smooth: float | None = None  # a higher one for smooth and row functions
    subject: str = "fastact"
    rivals: tuple[str, ...] = PEERS
    beside: tuple[str, ...] = ("copy",)  # timed and shown, but no part of the ratio
    allowance_ns: float = 0
    drawn: bool = False  # at random, so that each row needs a command that repeats it
    haste: float = 1  # divides --seconds
    avx2: bool = False  # hold fastact, PyTorch and NumPy to AVX2

    @property
    def contestants(self) -> tuple[str, ...]:
        return (self.subject, *self.rivals, *self.beside)

    def target(self, case: Case) -> float:
        """For its ratio. With only a mean to meet, a row should at least not be slower."""
        return (case.is_smooth and self.worst_smooth) or self.worst or (1 if self.mean else 0)


def grid(functions: Iterable[str], **choices: Iterable) -> list[Case]:
    """Every combination that exists. Keywords are fields of Case, each with a list of values."""
    combinations = product(*choices.values(), functions)
    cases = (Case(name, **dict(zip(choices, rest, strict=True))) for *rest, name in combinations)
    return [case for case in cases if case.exists]


def sizes(*counts: int) -> list[tuple[int, int]]:
    return [shape_of(count) for count in counts]


BOTH = ("forward", "backward")
WIDE, NARROW = ("float32", "float64"), ("float16", "bfloat16")
COMMON = ("relu", "sigmoid", "gelu", "softmax")
PIECEWISE_LINEAR = [
    name
    for name in ELEMENTWISE
    if not ACTIVATION[name].smooth
    and name not in ("relu_squared", "hard_swish", "sparse_plus", "softsign", "squareplus")
]
THREADS = sorted({1, ALL_THREADS})
HIDDEN = (256, 3072)  # GPT-2's feed-forward layer on 256 tokens
LARGE = shape_of(24 * M)  # 25 million

SMOOTH_64K = grid(SMOOTH, dtype=WIDE, direction=BOTH)
SMOOTH_UFUNCS = grid(SMOOTH_ELEMENTWISE, dtype=WIDE, direction=BOTH)


def large(threads: int) -> list[Case]:
    common = {"shape": [LARGE], "threads": [threads], "direction": BOTH}
    return grid(("relu", *SMOOTH), **common) + grid(COMMON, dtype=["float64"], **common)


LINEAR = [
    *grid(PIECEWISE_LINEAR, dtype=WIDE, direction=(*BOTH, "from_output")),
    *grid(PIECEWISE_LINEAR, shape=sizes(M, 32 * M)),
    *grid(["relu", "leaky_relu"], shape=sizes(256 * K, 2 * M, 4 * M, 8 * M), direction=BOTH),
]
SOFTMAXES = ("softmax", "log_softmax")
SHAPES = [
    *grid(SOFTMAXES, shape=[(64 * K // n, n) for n in (2, 3, 5, 10, 16, 33, 100, 257, 4096)]),
    *grid(SOFTMAXES, shape=[(64, 10), (12, 1, 257), (1, 50257)]),
    *grid(SOFTMAXES, shape=[(8, 21, 1024), (64, 256, 4), (4, 128, 128)], axis=[1]),
    *grid(SOFTMAXES, shape=[(1024, 64)], axis=[0]),
    *grid(SOFTMAXES, shape=[(1, 200_000)], threads=THREADS),
    *grid(SOFTMAXES, shape=[(6553, 10), (1, 50257)], direction=["backward"]),
]
ROWS = ("softmax", "log_softmax", "logsumexp")
SOFTMAX_ROWS = [
    *grid(ROWS, shape=[(64 * K // n, n) for n in (3, 21, 150, 1000)], direction=BOTH),
    *grid(ROWS, shape=[(1, 200_000), (4 * K, 3000)], direction=BOTH),
    *grid(ROWS, shape=[(64, K), (3000, 21)], centre=[-1000]),
    *grid(ROWS, shape=[(150, 440)], axis=[0]),
]
ATTENTION = [(max(1, 128 * K // n**2), n, n) for n in (16, 32, 64, 128, 512)]
MASKS = [
    *grid(["softmax"], shape=ATTENTION, mask=["where", "causal", "additive"]),
    *grid(["softmax"], shape=ATTENTION, bias=[True]),
]
# Heads, and tokens. From 256 tokens on, fewer heads are taken, to stay in the cache.
SCORES = [(max(1, min(12, 128 * K // n**2)), n, n) for n in (48, 64, 100, 128, 197, 256, 384, 512)]
MODELS = "distilbert/distilgpt2", "distilbert/distilbert-base-uncased"
BY_VALUES = grid(
    SOFTMAXES, shape=[(64 * K // n, n) for n in (10, 128, 2000)], values=ROW_VALUES[1:]
)
DAILY = grid(("sigmoid", "tanh", "gelu", "gelu_tanh", "silu"), direction=BOTH)
GPT2 = [
    *grid(["gelu_tanh"], shape=[HIDDEN, (1, 3072)], bias=[True]),  # the gelu that GPT-2 uses
    *grid(["softmax"], shape=[(12, 256, 256)], mask=["causal"], scale=[1 / 8]),
    *grid(["softmax"], shape=[(12, 1, 257)], scale=[1 / 8]),  # the newest token sees every key
]
SIXTEEN_BIT = grid((*ELEMENTWISE, *SOFTMAX_FAMILY), dtype=NARROW, direction=BOTH)
FROM_4K = grid(COMMON, shape=sizes(4 * K, 64 * K, M))
CONSUMER = grid(
    ["relu", "gelu"],
    threads=THREADS,
    shape=sizes(16 * K, 64 * K, 256 * K, M, 2 * M, 4 * M, 8 * M, 32 * M),
    company=["then read"],
)
BLAS = grid(
    ["relu", "gelu", "softmax"],
    shape=[(64, 1024), HIDDEN],
    threads=[ALL_THREADS],
    company=["between matmuls"],
)
BATCHES = [(1, 10), (64, 10), (100_000, 2), (20_000, 7), (4096, 37), (512, 100), (256, 1000)]
BATCHES += [(1, 32_000), (32, 50_257), (4, 150_000)]
IMAGES = [(4, 21, 96, 96), (2, 150, 40, 40), (8, 2, 128, 128)]
SOFTMAX_LOSS, SIGMOID_LOSS, EITHER = LOSSES[:1], LOSSES[1:], [False, True]
LOSS_CASES = [
    *grid(SOFTMAX_LOSS, shape=BATCHES, weighted=EITHER),
    *grid(SOFTMAX_LOSS, shape=IMAGES, axis=[1], weighted=EITHER),
    *grid(SOFTMAX_LOSS, shape=[(256, 1000)], smoothing=[0.1]),
    *grid(SOFTMAX_LOSS, shape=[(4096, 37), (256, 1000)], dtype=["float64"]),
    *grid(SIGMOID_LOSS, shape=[(64, 1), (100_000, 1), (5000, 14), (256, 1000)], weighted=EITHER),
    *grid(SIGMOID_LOSS, shape=IMAGES[:1], axis=[1], weighted=EITHER),
    *grid(SIGMOID_LOSS, shape=[(100_000, 1)], dtype=["float64"]),
]
MIXED_SHAPES = [(64, 1000), (6553, 10), (8, 32_000), (2 * K, 2 * K)]
MIXED_PRECISION = [
    *grid(SIGMOID_LOSS, dtype=["float16"], beside=["float32"], shape=MIXED_SHAPES),
    *grid(SOFTMAX_LOSS, dtype=["float16"], beside=["float32"], shape=MIXED_SHAPES, soft=[True]),
    *grid(["softmax"], into=["float16"], shape=MIXED_SHAPES),
]
MIXED = [
    replace(case, shape=shape)
    for shape in MIXED_SHAPES[::3]
    for case in (
        *grid(COMMON, dtype=NARROW, beside=["float32"], bias=[True]),
        *grid(COMMON, dtype=NARROW, beside=["float32"], direction=["backward"]),
        *grid(COMMON, dtype=NARROW, into=["float32"]),
        *grid(SIGMOID_LOSS, dtype=NARROW, beside=["bool", "int64"]),
        *grid(["sigmoid", "softmax"], dtype=["int8"], into=["float32"]),
    )
]
TWO_ORDERS = grid(
    SIGMOID_LOSS,
    shape=[*MIXED_SHAPES, (1000, 1000), (32, 20, 400)],
    layout=["Fortran"],
    others=["beside C order"],
)
ALONE = [
    *grid(SOFTMAX_LOSS, shape=BATCHES[2:], alone=[True]),
    *grid(SOFTMAX_LOSS, shape=IMAGES, axis=[1], alone=[True]),
]
LOG_SPACE = [
    *grid(["logit", "logaddexp", "logdiffexp", "softmax_entropy"], dtype=WIDE),
    *grid(["logsumexp"], dtype=WIDE, shape=[(64, K), (4 * K, 16)], weighted=[True]),
]
SPECIAL = ("sigmoid", "log_sigmoid", "logit", "softplus", "softmax", "log_softmax", "logsumexp")
SPECIAL_CASES = [
    *grid(SPECIAL, dtype=["float64"], shape=sizes(8, 100, 64 * K)),
    *grid(["logsumexp"], dtype=["float64"], shape=sizes(8, 64 * K), weighted=[True]),
]
IN_TORCH = [n for n in SMOOTH if n not in ("swish", "softcap", "log1mexp", "softplus_inverse")]
TRAINED = ("sigmoid", "tanh", "gelu", "silu", "softmax", *LOSSES)
AUTOGRAD = [
    *grid((*IN_TORCH, *LOSSES), threads=THREADS),
    *grid(TRAINED, shape=sizes(M), threads=THREADS),
]
DROP_IN = [
    *grid(LOSSES, shape=[(256, K), (8, 32 * K), (26_215, 10), (K, K), (256, 50_257)]),
    *grid(LOSSES, shape=IMAGES[:1], axis=[1]),
]
SMALL_DROP_IN = grid(LOSSES, shape=[(16, K), (128, 128), (1639, 10), (64, K)])
EVERYDAY = (
    "relu",
    "sigmoid",
    "tanh",
    "gelu",
    "silu",
    "softmax",
    "log_softmax",
    "logsumexp",
    *LOSSES,
)
BY_SIZE = grid(EVERYDAY, shape=sizes(64, 4 * K, 64 * K, M, 16 * M))
ANY_SIZE = sizes(64, K, 4 * K, 16 * K, 64 * K, M)


def held(functions: Iterable[str], *holders: str, shapes: Iterable = ANY_SIZE) -> list[Case]:
    return grid(functions, holder=holders, shape=shapes)


DRAWS = 150  # of the survey, unless --draws says otherwise
NO_SLOWER = 0.95  # equal, within the noise of a timing

# fmt: off
_SUITES = (
    Suite("survey", f"Calls of every kind, drawn at random with seed {SEED}",
          [*islice(survey(SEED), DRAWS)], mean=3, worst=0.9, worst_smooth=1.2, beside=(),
          drawn=True, haste=2),
    Suite("sizes", "The everyday functions, from 64 to 16M elements", BY_SIZE, beside=()),
    Suite("sizes-avx2", "The same, with all held to AVX2", BY_SIZE,
          rivals=("torch", "numpy"), beside=(), avx2=True),
    Suite("variants", "The same in float64, and backward",
          grid(EVERYDAY, dtype=["float64"]) + grid(EVERYDAY, direction=["backward"]), beside=()),
    Suite("smooth", "Smooth functions, 64K elements", SMOOTH_64K,
          mean=3, worst=1.5, beside=("xnnpack", "copy")),
    Suite("daily-avx2", "sigmoid, tanh, gelu, gelu_tanh, silu and softmax, held to AVX2",
          DAILY + grid(["softmax"], direction=BOTH),
          mean=2.5, worst=1.5, rivals=("torch", "numpy"), avx2=True),
    Suite("rows", "softmax, log_softmax and logsumexp", SOFTMAX_ROWS, mean=2.5, worst=1.5),
    Suite("rows-float64", "The same in float64",
          [replace(case, dtype="float64") for case in SOFTMAX_ROWS], mean=2.5, worst=1.5),
    Suite("attention", "softmax on the attention scores of real models",
          grid(["softmax"], values=MODELS, shape=SCORES), mean=2.3, worst=1.8),
    Suite("random-rows", f"softmax and log_softmax, drawn at random with seed {SEED}",
          random_rows(300), mean=3, worst=1.3, beside=(), drawn=True),
    Suite("row-values", "Peaked, padded, masked and far-off rows, against plain ones", BY_VALUES,
          worst=1 / 1.15, rivals=("plain-values",), beside=()),
    Suite("masks", "Attention with a mask or a bias, against a plain softmax", MASKS,
          worst=1 / 1.2, rivals=("unmasked",), beside=()),
    Suite("wide", "Inputs with sigma from 5 to 50",
          grid(["gelu", "sigmoid", "silu", "softmax"], sigma=[5, 12, 50]), mean=2, worst=1.3),
    Suite("avx2", "Smooth functions on AVX2, against PyTorch on AVX2", SMOOTH_64K,
          mean=2, worst=1, rivals=("torch",), avx2=True),
    Suite("xnnpack", "sigmoid and elu against XNNPACK", grid(["sigmoid", "elu"]),
          mean=1.2, worst=1.1, rivals=("xnnpack",)),
    Suite("linear", "Piecewise-linear functions against a copy", LINEAR,
          worst=1 / 1.1, rivals=("copy",), beside=()),
    Suite("large", "25M elements, one thread", large(1), mean=1.7, worst=1.3),
    Suite("large-threads", "25M elements, two threads", large(2), mean=1.5, worst=1.1),
    Suite("threads", "64K to 8M elements on every core",
          grid(COMMON, shape=sizes(*(n * K for n in (64, 256, 512, 1024, 2048, 8192))),
               threads=[ALL_THREADS]),
          worst=1, rivals=("torch",), beside=("serial",)),
    Suite("small", "Calls on 50 elements",
          grid(("relu", "leaky_relu", *SMOOTH), shape=sizes(50), direction=BOTH), mean=4, worst=2),
    Suite("in-place", "Calls in place", grid(COMMON, out=["in place"]), worst=NO_SLOWER),
    Suite("shapes", "Softmax shapes", SHAPES, mean=2, worst=0.95),
    Suite("losses", "Loss and gradient, against jax.jit and PyTorch", LOSS_CASES,
          mean=3, worst=2, rivals=("torch", "jax"), beside=()),
    Suite("loss-alone", "The loss alone, against fastact's logsumexp", ALONE,
          mean=0.8, rivals=("logsumexp",), beside=()),
    Suite("log-space", "logit, logaddexp, logdiffexp, softmax_entropy and logsumexp with b",
          LOG_SPACE, mean=3, worst=2),
    Suite("sinkhorn", "The halves of Sinkhorn's step: logsumexp with a bias, against a temporary",
          grid(["logsumexp"], dtype=WIDE, shape=[(500, 500)], axis=[-1, 0], bias=[True]),
          mean=1.8, rivals=("temporary",), beside=()),
    Suite("entropy", "softmax_entropy against fastact's logsumexp",
          grid(["softmax_entropy"], dtype=WIDE, shape=[(6553, 10), (512, 128), (2, 32000)]),
          worst=1 / 1.4, rivals=("logsumexp",), beside=()),
    Suite("reduce", "The ufunc logaddexp.reduce against NumPy's",
          grid(["logsumexp"], dtype=WIDE, shape=[(64, K), (32 * K, 2)], axis=[-1, 0]),
          worst=10, subject="reduce", rivals=("numpy.reduce",), beside=()),
    Suite("special", "fastact.special against scipy.special", SPECIAL_CASES,
          worst=1, subject="special", rivals=("scipy.special",), beside=()),
    Suite("special-scalars", "The same on a Python float",
          grid(SPECIAL, dtype=["float64"], shape=sizes(1)),
          worst=1, subject="special", rivals=("scipy.special",), beside=()),
    Suite("autograd", "Forward and backward in autograd, against eager PyTorch", AUTOGRAD,
          worst=1, subject="autograd", rivals=("eager",), beside=()),
    Suite("small-autograd", "The same under 64K elements",
          grid(TRAINED, shape=sizes(K, 16 * K)), subject="autograd", rivals=("eager",), beside=()),
    Suite("torch-losses", "fastact.torch against PyTorch's losses, from 256K logits", DROP_IN,
          worst=3, subject="fastact.torch", rivals=("torch.nn",), beside=()),
    Suite("small-torch-losses", "The same from 16K logits", SMALL_DROP_IN,
          worst=1, subject="fastact.torch", rivals=("torch.nn",), beside=()),
    Suite("njit", "Calls on arrays inside @njit, against the peers",
          grid(("gelu", "logit", "logaddexp", "softmax", "logsumexp", *LOSSES))
          + grid(("logsumexp", *SOFTMAX_LOSS), shape=[(6553, 10)]),
          worst=1, subject="njit", beside=("fastact",)),
    Suite("gpt2", "A GPT-2 block's activations against in-place NumPy", GPT2,
          mean=5, rivals=("numpy",)),
    Suite("16-bit", "float16 and bfloat16 against PyTorch", SIXTEEN_BIT,
          worst=2, rivals=("torch",)),
    Suite("16-bit-large", "16-bit types against float32, 25M elements",
          grid(COMMON, dtype=NARROW, shape=[LARGE], direction=BOTH),
          worst=1.6, rivals=("as-float32",)),
    Suite("mixed-precision", "float16 logits with float32 targets, and softmax into float16",
          MIXED_PRECISION, worst=1.5, rivals=("torch",), beside=("jax", "onnxruntime")),
    Suite("mixed", "16-bit floats beside float32, booleans and integers; int8 into float32", MIXED,
          worst=1.2),
    Suite("two-orders", "A binary loss on Fortran logits and C targets, against both in C order",
          TWO_ORDERS, worst=1 / 3, rivals=("in-c-order",), beside=()),
    Suite("small-tensors", "Tensors under 4K elements, against PyTorch",
          held(COMMON, "tensor", shapes=ANY_SIZE[:2]),
          worst=1 / 1.5, subject="held", rivals=("its-own",), beside=()),
    Suite("tensors", "Tensors from 4K elements, against PyTorch",
          held(COMMON, "tensor", shapes=ANY_SIZE[2:]),
          worst=1, subject="held", rivals=("its-own",), beside=()),
    Suite("labelled", "pandas and xarray, against np.tanh on them",
          held(["tanh"], "frame", "series", "data array"),
          worst=1 / 1.1, subject="held", rivals=("its-own",), beside=()),
    Suite("conversions", "Integers, lists and mixed types, against NumPy and SciPy",
          held(["tanh", "sigmoid", "softmax"], "integers", "list") + held(["tanh"], "mixed types"),
          worst=1 / 1.5, subject="held", rivals=("its-own",), beside=()),
    Suite("array-parameters", "A ufunc with an array of parameters, against prelu",
          grid(["leaky_relu"], shape=ANY_SIZE[3:]),
          worst=NO_SLOWER, subject="array-ufunc", rivals=("prelu",)),
    Suite("numba-calls", "A call on the Numba backend against 6.5 µs",
          grid(["relu", "tanh", "elu", "softmax"], shape=ANY_SIZE[:1], out=["", "no out"]),
          subject="numba-backend", rivals=(), beside=("fastact",), allowance_ns=6500),
    Suite("ufuncs", "ufuncs against the functions", grid(COMMON[:-1], shape=sizes(16, 4 * K, M)),
          subject="ufunc", rivals=("fastact",)),
    Suite("numba", "Numba ufuncs against a plain @vectorize", SMOOTH_UFUNCS,
          worst=4, subject="numba", rivals=("vectorize",)),
    Suite("numba-avx2", "Numba ufuncs against the compiled AVX2 kernels", SMOOTH_UFUNCS,
          worst=1 / 1.3, subject="numba", rivals=("fastact",), avx2=True),
    Suite("first-call", "A Numba ufunc's first call against 2 s",
          grid(["relu", "gelu", "mish"], shape=sizes(16), direction=BOTH),
          worst=1, subject="first-call", rivals=(), beside=(), allowance_ns=2e9),
    Suite("c-call", "A C call on 16 floats against its kernel + 20 ns",
          grid(COMMON, shape=sizes(16)),
          worst=1, subject="c", rivals=("kernel",), beside=("cffi", "fastact"), allowance_ns=20),
    Suite("c", "C against the Python functions, from 4K elements", FROM_4K,
          worst=NO_SLOWER, subject="c", rivals=("fastact",)),
    Suite("cffi", "cffi against the Python functions, from 4K elements", FROM_4K,
          worst=NO_SLOWER, subject="cffi", rivals=("fastact",)),
    Suite("blas", "Between two matmuls, threaded against serial", BLAS,
          worst=NO_SLOWER, rivals=("serial",), beside=()),
    Suite("consumer", "With the result read next, against serial and unstreamed", CONSUMER,
          worst=NO_SLOWER, rivals=("serial", "in-pieces")),
    Suite("gpu", "CUDA against a device copy",
          grid(["relu", "sigmoid", "gelu"], shape=sizes(128 * M), direction=BOTH),
          worst=0.9, subject="cuda", rivals=("device-copy",), beside=()),
)
# fmt: on
SUITES = {suite.name: suite for suite in _SUITES}
DEFAULT = ("smooth", "xnnpack", "small", "gpt2")
