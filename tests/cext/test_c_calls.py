"""Every C entry point, called through cffi: its results, and its answer to each kind of misuse."""

import itertools
import math

import cffi
import numpy as np
import pytest

import fastact
from abi import ENTRIES
from programs import needs_library

pytestmark = needs_library

SIZES = {"n": 77, "batch": 2, "outer": 2, "rows": 5, "inner": 3, "segments": 5}
SIZES |= dict.fromkeys(("len", "channels", "cols", "classes"), 21)
SIZE_MAX = 2**64 - 1
ENTRY = {entry.symbol.removeprefix("fastact_"): entry for entry in ENTRIES}

ffi = cffi.FFI()


@pytest.fixture(scope="module")
def lib():
    ffi.cdef(fastact.cdef())
    return ffi.dlopen(fastact.get_library())


@pytest.fixture(params=["f32", "f64", "f16", "bf16"])
def entries(request):
    return [entry for entry in ENTRIES if entry.suffix == request.param]


class Call:
    """Valid arguments for one entry point. Each matrix has padding, and a stride of its own."""

    def __init__(self, entry, **sizes):
        self.entry = entry
        self.values = {**SIZES, **sizes, **entry.parameters}
        self.arrays, self.memory = {}, {"loss": np.zeros(1)}
        self.values["loss"] = self.memory["loss"].ctypes.data
        rng = np.random.default_rng(0)
        for number, name in enumerate(entry.buffers):
            shape = [self.values[axis] for axis in entry.axes(name)]
            width = shape[-1]
            if f"{name}_stride" in entry.arguments:
                self.values[f"{name}_stride"] = shape[-1] = width + 1 + number
            if name == "offsets":
                width += 1
                data = self.values["len"] * np.arange(width) ** 2 // (width - 1) ** 2
            elif name == "labels":
                data = np.resize([0, -100, self.values["classes"] - 1, 0], shape)
            elif name == "mask":
                data = rng.choice([int("targets" in entry.buffers), 1, 1, 255], shape)
            elif name == "targets":
                data = rng.random(shape)
                data /= data.sum(entry.sizes.index("classes"), keepdims=True)
            elif name in ("weight", "sample_weight", "pos_weight", "temperature"):
                data = rng.uniform(0, 2, shape)
            else:
                data = rng.uniform(-4, 4, shape)
            self.values[f"{name}_batch_stride"] = math.prod(shape[1:])
            self.memory[name] = data.astype(entry.dtype(name))
            self.arrays[name] = self.memory[name][..., :width]
            self.values[name] = self.memory[name].ctypes.data

    def __call__(self, lib, **changes):
        values = self.values | changes
        return getattr(lib, self.entry.symbol)(
            *(
                ffi.cast(kind, values[name]) if kind.endswith("*") else values[name]
                for name, kind in self.entry.arguments.items()
            )
        )

    def snapshot(self):
        return {name: array.tobytes() for name, array in self.memory.items()}

    def assert_returns(self, lib, status, **changes):
        before = self.snapshot()
        assert self(lib, **changes) == status, (self.entry.symbol, changes)
        assert self.snapshot() == before, (self.entry.symbol, changes)


def python_results(entry, arrays, **changes):
    """What the Python API gives for the same arguments."""
    name = entry.name.removesuffix("_bias").removesuffix("_masked").removesuffix("_full")
    inputs = {buffer: arrays[buffer] for buffer in entry.inputs}
    options = entry.parameters | changes
    if "channels" in entry.sizes:
        options["axis"] = 1
        if "bias" in inputs:
            inputs["bias"] = inputs["bias"][:, None]
    if "len" in entry.sizes:
        options["axis"] = 1
    if "temperature" in inputs:
        inputs["temperature"] = inputs["temperature"][..., None]
    if "sign" in entry.outputs:
        options["return_sign"] = True
    if "classes" in entry.sizes and name.startswith("softmax"):
        options["axis"] = 1
    elif "pos_weight" in inputs:
        inputs["pos_weight"] = inputs["pos_weight"][:, None]
        inputs["sample_weight"] = inputs["sample_weight"][:, None]
    for key in list(inputs):
        if key in ("bias", "offsets") or key in entry.nullable - {"mask"}:
            options[key] = inputs.pop(key)
    if "mask" in inputs:
        options["where"] = inputs.pop("mask") != 0
    if "causal" in options:
        options["causal"] = True
    if name.startswith("geglu_tanh"):
        name, options["approximate"] = name.replace("_tanh", ""), "tanh"
    if name.startswith("glu"):
        inputs["x"] = np.hstack([inputs.pop("up"), inputs.pop("gate")])
    if "logits" in inputs:
        del options["mean"]
        loss = getattr(fastact, name.removesuffix("_soft"))
        mean, dlogits = loss(*inputs.values(), **options)
        return loss(*inputs.values(), reduction="none", **options)[0], dlogits, mean
    results = getattr(fastact, name)(*inputs.values(), **options)
    if name == "glu_backward":
        return np.hsplit(results, 2)[::-1]
    return results if isinstance(results, tuple) else (results,)


def test_results_equal_python_bit_for_bit_and_nothing_else_is_written(lib, entries):
    for entry in entries:
        call, expected = Call(entry), Call(entry)
        with fastact.use_backend("cython"):
            results = python_results(entry, expected.arrays)
        for name, result in zip(entry.outputs, results[: len(entry.outputs)], strict=True):
            expected.arrays[name][...] = result
        assert call(lib) == lib.FASTACT_OK, entry.symbol
        if "loss" in entry.arguments:
            assert call.memory["loss"].astype(results[-1].dtype) == results[-1], entry.symbol
            expected.memory["loss"][...] = call.memory["loss"]
        assert call.snapshot() == expected.snapshot(), entry.symbol


def alias(call, output, other):
    """The changes that make `output` the same buffer as `other`."""
    stride = call.values.get(f"{other}_stride")
    return {output: call.values[other], f"{output}_stride": stride}


def alike(entry, output, others):
    form = entry.axes(output), entry.dtype(output)
    return [
        name for name in others if name != output and (entry.axes(name), entry.dtype(name)) == form
    ]


def test_an_output_may_be_an_input(lib, entries):
    for entry in entries:
        apart = Call(entry)
        apart(lib)
        for output in entry.outputs:
            for source in alike(entry, output, entry.inputs):
                call = Call(entry)
                assert call(lib, **alias(call, output, source)) == lib.FASTACT_OK
                same = call.arrays[source].tobytes() == apart.arrays[output].tobytes()
                assert same, (entry.symbol, output, source)


def test_any_other_overlap_is_refused(lib, entries):
    for entry in entries:
        call = Call(entry)
        for output in entry.outputs:
            for other, shift in itertools.product(set(entry.buffers) - {output}, (-1, 1)):
                moved = call.values[other] + shift * entry.dtype(output).itemsize
                call.assert_returns(lib, lib.FASTACT_OVERLAP, **{output: moved})
            for other in alike(entry, output, entry.outputs):
                call.assert_returns(lib, lib.FASTACT_OVERLAP, **alias(call, output, other))
            if f"{output}_stride" in entry.arguments:
                call.assert_returns(
                    lib, lib.FASTACT_OVERLAP, **{f"{output}_stride": SIZES["cols"] - 1}
                )


def test_overlap_of_interleaved_rows_is_judged_exactly(lib):
    memory, bias = ffi.new("float[200]"), ffi.new("float[3]")
    for rows, cols, x_stride, y_stride, shift in itertools.product(
        range(1, 5), range(1, 4), range(9), range(9), range(-28, 29)
    ):
        x = [i * x_stride + j for i in range(rows) for j in range(cols)]
        y = [i * y_stride + j + shift for i in range(rows) for j in range(cols)]
        allowed = len(set(y)) == len(y) and (x == y or set(x).isdisjoint(y))
        status = lib.fastact_relu_bias_f32(
            memory + 50, bias, memory + 50 + shift, rows, cols, x_stride, y_stride
        )
        expected = lib.FASTACT_OK if allowed else lib.FASTACT_OVERLAP
        assert status == expected, (rows, cols, x_stride, y_stride, shift)


def test_null_is_refused_only_with_work_to_do(lib, entries):
    for entry in entries:
        call = Call(entry)
        for name in set(entry.buffers) - entry.nullable:
            call.assert_returns(lib, lib.FASTACT_NULL_POINTER, **{name: 0})
        for size in entry.sizes:
            if all(size in entry.axes(output) for output in entry.outputs):
                absent = dict.fromkeys([size, *entry.buffers, "loss"], 0)
                if (size, "loss" in entry.arguments) != ("classes", True):
                    call.assert_returns(lib, lib.FASTACT_OK, **absent)


def test_sizes_and_strides_that_overflow_are_refused(lib, entries):
    for entry in entries:
        call = Call(entry)
        for name in [name for name, kind in entry.arguments.items() if kind == "size_t"]:
            for size in (SIZE_MAX, 2**63):
                call.assert_returns(lib, lib.FASTACT_BAD_SIZE, **{name: size})
        each = 2 ** math.ceil(62 / len(entry.sizes[:3]))
        call.assert_returns(lib, lib.FASTACT_BAD_SIZE, **dict.fromkeys(entry.sizes, each))


def test_parameters_are_judged_as_in_python(lib, entries):
    values = (math.nan, math.inf, -math.inf, 1e300, 1e-300, 0.0, -1.0, 1.0, 2.0)
    for entry in entries:
        call = Call(entry)
        names = [name for name, kind in entry.arguments.items() if kind == "double"]
        for name, value in itertools.product(names, values):
            try:
                with fastact.use_backend("cython"):
                    python_results(entry, call.arrays, **{name: value})
            except ValueError:
                call.assert_returns(lib, lib.FASTACT_BAD_PARAMETER, **{name: value})
            else:
                assert call(lib, **{name: value}) == lib.FASTACT_OK, (entry.symbol, name, value)


@pytest.mark.parametrize("segments", [4, 5])
@pytest.mark.parametrize("value", [-1, 22, 2**63 - 1, -(2**63)])
def test_a_bad_offset_is_refused_wherever_it_stands(lib, segments, value):
    entries = ENTRY["segment_softmax_f32"], ENTRY["segment_logsumexp_backward_f64"]
    for entry, place in itertools.product(entries, range(segments + 1)):
        call = Call(entry, segments=segments)
        call.arrays["offsets"][place] = value
        call.assert_returns(lib, lib.FASTACT_BAD_OFFSETS)


@pytest.mark.parametrize("label", [-1, SIZES["classes"], 2**32, -(2**63)])
def test_a_bad_label_in_the_last_row_is_refused(lib, label):
    call = Call(ENTRY["softmax_cross_entropy_f32"])
    call.arrays["labels"][-1] = label
    call.assert_returns(lib, lib.FASTACT_BAD_LABEL)


@pytest.mark.parametrize("reduction", ["sum", "mean"])
@pytest.mark.parametrize("label", [3, -100])
def test_cross_entropy_divides_only_a_mean(lib, reduction, label):
    call = Call(ENTRY["softmax_cross_entropy_f64"])
    call.arrays["labels"][:] = label
    assert call(lib, mean=reduction == "mean") == lib.FASTACT_OK
    logits, labels, losses, dlogits = call.arrays.values()
    options = {"reduction": reduction, "ignore_index": -100, "label_smoothing": 0.25}
    loss, expected = fastact.softmax_cross_entropy(logits, labels, **options)
    np.testing.assert_allclose(dlogits, expected, rtol=1e-14)
    assert getattr(losses, reduction)() == pytest.approx(loss, rel=1e-14)


@pytest.mark.parametrize(
    ("name", "buffer", "value", "status"),
    [
        ("softmax_cross_entropy_full", "labels", 21, "BAD_LABEL"),
        ("softmax_cross_entropy_full", "weight", -1, "BAD_PARAMETER"),
        ("softmax_cross_entropy_soft_full", "targets", 0.9, "BAD_LABEL"),
        ("sigmoid_cross_entropy", "targets", 1.1, "BAD_LABEL"),
        ("sigmoid_cross_entropy", "sample_weight", math.nan, "BAD_PARAMETER"),
        ("sigmoid_cross_entropy", "sample_weight", -1, "BAD_PARAMETER"),
        ("softmax_cross_entropy_full", "sample_weight", -1, "BAD_PARAMETER"),
        ("softmax_full", "temperature", -1, "BAD_PARAMETER"),
    ],
)
@pytest.mark.parametrize("suffix", ["f32", "f64", "f16"])
def test_a_bad_last_value_is_refused(lib, name, buffer, value, status, suffix):
    call = Call(ENTRY[f"{name}_{suffix}"])
    call.arrays[buffer].flat[-1] = value
    call.assert_returns(lib, getattr(lib, f"FASTACT_{status}"))


WEIGHTED_LOSSES = "softmax_cross_entropy_full", "softmax_cross_entropy_soft_full"
WEIGHTED_LOSSES += ("sigmoid_cross_entropy",)


def loss_and_gradient(call, lib, **changes):
    assert call(lib, **changes) == lib.FASTACT_OK
    return np.append(call.arrays["dlogits"].astype(float), call.memory["loss"])


@pytest.mark.parametrize("name", WEIGHTED_LOSSES)
@pytest.mark.parametrize("suffix", ["f32", "f64"])
@pytest.mark.parametrize("outer", [2, 50])
def test_a_sum_takes_negative_sample_weights(lib, name, suffix, outer):
    call = Call(ENTRY[f"{name}_{suffix}"], outer=outer)
    positive = loss_and_gradient(call, lib, mean=0)
    call.arrays["sample_weight"] *= -1
    np.testing.assert_array_equal(loss_and_gradient(call, lib, mean=0), -positive)
    for bad in -math.inf, math.inf, math.nan:
        call.arrays["sample_weight"].flat[3] = bad
        call.assert_returns(lib, lib.FASTACT_BAD_PARAMETER, mean=0)


@pytest.mark.parametrize("name", WEIGHTED_LOSSES)
@pytest.mark.parametrize(("suffix", "reach"), [("f32", 124), ("bf16", 124), ("f64", 1020)])
@pytest.mark.parametrize(("samples", "classes"), [(1, 0), (-1, 0), (0, -1), (1, 1), (1, -1)])
def test_a_mean_takes_weights_of_any_scale(lib, name, suffix, reach, samples, classes):
    call = Call(ENTRY[f"{name}_{suffix}"], outer=20)
    signs = {"sample_weight": samples} | ({"weight": classes} if "labels" in call.arrays else {})
    for buffer in signs:  # quarters stay exact among the subnormal numbers
        call.arrays[buffer][...] = np.round(call.arrays[buffer] * 16) / 4
    expected = loss_and_gradient(call, lib)
    for buffer, sign in signs.items():
        exponent = sign * reach - 10 * (sign < 0)
        call.arrays[buffer][...] = np.ldexp(call.arrays[buffer], exponent)
    before = call.snapshot()
    np.testing.assert_array_equal(loss_and_gradient(call, lib, losses=0), expected)
    assert call.snapshot() == before


def test_weights_that_do_not_count_do_not_set_the_scale(lib):
    call = Call(ENTRY["softmax_cross_entropy_full_f32"])
    call.arrays["sample_weight"][1, 0] = -0.0
    expected = loss_and_gradient(call, lib, label_smoothing=0)
    labels, samples, classes = map(call.arrays.get, ("labels", "sample_weight", "weight"))
    samples *= 2.0**-100
    classes *= 2.0**-100
    samples[labels == -100] = classes[1] = 3e38
    np.testing.assert_array_equal(loss_and_gradient(call, lib, label_smoothing=0), expected)
    labels[0, 0] = 21
    call.assert_returns(lib, lib.FASTACT_BAD_LABEL)


@pytest.mark.parametrize("name", WEIGHTED_LOSSES)
def test_the_terms_of_a_mean_keep_the_scale_of_their_weights(lib, name):
    call = Call(ENTRY[f"{name}_f32"])
    expected = loss_and_gradient(call, lib), call.arrays["losses"] * 2.0**-60
    call.arrays["sample_weight"] *= 2.0**-60
    np.testing.assert_array_equal(loss_and_gradient(call, lib), expected[0])
    np.testing.assert_array_equal(call.arrays["losses"], expected[1])


@pytest.mark.parametrize("name", ["softmax_cross_entropy_full", "sigmoid_cross_entropy"])
@pytest.mark.parametrize("outer", [2, 500])
def test_a_loss_needs_no_buffer_but_its_two_inputs(lib, name, outer):
    call = Call(ENTRY[f"{name}_f64"], outer=outer)
    assert call(lib, **dict.fromkeys(call.entry.nullable, 0)) == lib.FASTACT_OK
    logits, labels, *_ = call.arrays.values()
    options = call.entry.parameters | ({"axis": 1} if "softmax" in name else {})
    del options["mean"]
    expected, _ = getattr(fastact, name.removesuffix("_full"))(logits, labels, **options)
    assert call.memory["loss"] == pytest.approx(expected, rel=1e-14)


def test_the_first_soft_entry_takes_any_targets(lib):
    call = Call(ENTRY["softmax_cross_entropy_soft_f64"])
    logits, targets, losses, _ = call.arrays.values()
    targets *= 3
    assert call(lib, label_smoothing=0) == lib.FASTACT_OK
    np.testing.assert_allclose(losses, -(targets * fastact.log_softmax(logits)).sum(1), 1e-14)


@pytest.mark.parametrize(
    ("changes", "shared"),
    [
        ({"mask": 0}, None),
        ({"mask_stride": 0}, np.s_[:, :1]),
        ({"mask_batch_stride": 0}, np.s_[:1]),
    ],
)
def test_a_mask_may_be_absent_or_shared(lib, changes, shared):
    call = Call(ENTRY["softmax_masked_f64"])
    assert call(lib, causal=0, **changes) == lib.FASTACT_OK
    x, mask, y = call.arrays.values()
    weights = np.exp(0.5 * x) * (mask[shared] != 0 if shared else 1)
    np.testing.assert_allclose(y, weights / weights.sum(-1, keepdims=True), rtol=1e-14)


def test_empty_rows_still_have_their_sums(lib):
    call = Call(ENTRY["logsumexp_f32"])
    assert call(lib, len=0, x=0) == lib.FASTACT_OK
    assert (call.arrays["y"] == -np.inf).all()
    for size in ("outer", "inner"):
        call = Call(ENTRY["prelu_backward_f32"])
        assert call(lib, **{size: 0}, grad=0, x=0, dx=0) == lib.FASTACT_OK
        assert (call.arrays["dweight"] == 0).all()


def test_rows_too_long_to_tell_their_entries_apart_are_refused(lib):
    Call(ENTRY["hardmax_f32"]).assert_returns(lib, lib.FASTACT_BAD_SIZE, len=2**31)


def test_python_and_c_share_their_settings(lib, set_threads):
    assert ffi.string(lib.fastact_isa()).decode() == fastact.info()["isa"]
    set_threads(3)
    assert lib.fastact_get_num_threads() == 3
    for absurd in (0, -1, lib.FASTACT_MAX_THREADS + 1):
        assert lib.fastact_set_num_threads(absurd) == lib.FASTACT_BAD_PARAMETER
    assert fastact.get_num_threads() == 3
    assert lib.fastact_set_num_threads(5) == lib.FASTACT_OK
    assert fastact.get_num_threads() == 5


def test_the_library_describes_itself(lib):
    assert lib.fastact_abi_version() == lib.FASTACT_ABI_VERSION
    assert lib.fastact_environment_error() == ffi.NULL
    statuses = [*ffi.typeof("fastact_status").elements, 99]
    assert len({ffi.string(lib.fastact_status_string(s)) for s in statuses}) == len(statuses)
