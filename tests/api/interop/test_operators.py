"""Every function as a PyTorch operator: under traces, transforms and modes, and without values."""

import zlib
from importlib import import_module

import numpy as np
import pytest

import fastact
from fastact.catalogue import BACKWARDS, FUNCTIONS, Kind, Role
from random_calls import random_call

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("one_pytorch_thread")
FakeTensorMode = import_module("torch._subclasses").FakeTensorMode
TorchDispatchMode = import_module("torch.utils._python_dispatch").TorchDispatchMode
make_fx = import_module("torch.fx.experimental.proxy_tensor").make_fx

DIFFERENTIABLE = [function for function in FUNCTIONS if function.is_loss or function in BACKWARDS]
each_function = pytest.mark.parametrize("function", FUNCTIONS, ids=lambda f: f.name)
each_differentiable = pytest.mark.parametrize("function", DIFFERENTIABLE, ids=lambda f: f.name)
from_2_7 = pytest.mark.skipif(torch.__version__ < "2.7", reason="needs PyTorch 2.7")


def calls(function, count=6):
    """Random calls, each with its arrays as tensors. The activations differ little, and get two."""
    rng = np.random.default_rng(zlib.crc32(function.name.encode()))
    for _ in range(2 if function.module == "activations" else count):
        call = random_call(function, rng)
        if function.is_loss and call.options.get("grad", 1) is not None:
            call.arrays.pop("grad", None)
            call.options["grad"] = 1.0  # autograd refuses any other
        yield call, {name: torch.tensor(array) for name, array in call.arrays.items()}


def learnable(function, tensors):
    return [
        operand.name
        for operand in function.inputs
        if operand.name in tensors
        and operand.kind is Kind.FLOAT
        and operand.role is not Role.TARGET
    ]


def reversed_in_memory(tensor):
    axes = [*reversed(range(tensor.ndim))]
    return tensor.permute(axes).contiguous().permute(axes)


def assert_close(actual, expected, **options):
    torch.testing.assert_close(actual, expected, equal_nan=True, **options)


class Recorder(TorchDispatchMode):
    """Notes each call of an operator of fastact."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        if operator.namespace == "fastact":
            self.calls.append((operator, arguments))
        return operator(*arguments, **keywords or {})


@from_2_7
@each_function
def test_opcheck(function):
    """On every form that the calls select. The slow check of compiling takes each form once."""
    checked = set()
    for index, (call, tensors) in enumerate(calls(function, 12)):
        if index % 2:
            tensors = {name: reversed_in_memory(tensor) for name, tensor in tensors.items()}
        for name in learnable(function, tensors) if function in DIFFERENTIABLE else ():
            tensors[name].requires_grad_()
        with Recorder() as recorder:
            results = call(**tensors)
        [(operator, arguments)] = recorder.calls
        checks = ["test_schema", "test_autograd_registration", "test_faketensor"]
        if operator not in checked and not results[0].isnan().any():  # it takes NaN for a mismatch
            checks.append("test_aot_dispatch_dynamic")
            checked.add(operator)
        torch.library.opcheck(operator, arguments, test_utils=checks)
    assert checked


@each_function
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_meta_and_fake_tensors_get_the_shapes_and_types_of_real_ones(function, dtype):
    for call, tensors in calls(function):
        tensors |= {name: tensors[name].to(dtype) for name in learnable(function, tensors)}
        expected = [(result.shape, result.dtype) for result in call(**tensors)]
        on_meta = call(**{name: tensor.to("meta") for name, tensor in tensors.items()})
        with FakeTensorMode() as mode:
            fakes = call(**{name: mode.from_tensor(tensor) for name, tensor in tensors.items()})
        for results, device in (on_meta, "meta"), (fakes, "cpu"):
            assert [(result.shape, result.dtype) for result in results] == expected
            assert {result.device.type for result in results} == {device}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: fastact.softmax(x, 2), ValueError, "axis 2 is out of bounds"),
        (lambda x: fastact.softmax(x, "time"), TypeError, "axis must be an integer"),
        (lambda x: fastact.softmax(x, scale=0), ValueError, "scale must be finite and positive"),
        (lambda x: fastact.softmax(x, bias=x > 0), TypeError, "Pass a mask that keeps or hides"),
        (lambda x: fastact.softmax(x, where=x), TypeError, "where must be boolean"),
        (lambda x: fastact.swiglu(x, x.T), ValueError, "do not broadcast together"),
        (lambda x: fastact.swiglu(torch.ones(3), x), TypeError, "must be on one device"),
        (lambda x: fastact.elu(x, x[0, 0]), TypeError, "alpha must be a number"),
        (lambda x: fastact.relu(x, out=x[0]), ValueError, r"out must have shape \(2, 3\)"),
        (lambda x: fastact.relu(x, out=x.long()), TypeError, "out must be float16"),
        (lambda x: fastact.relu(x, out=np.ones((2, 3))), TypeError, "out must be a tensor"),
        (lambda x: fastact.relu(x, bias=np.ma.ones(3)), TypeError, "tensor or a plain array"),
    ],
)
def test_a_bad_call_is_refused_without_values(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.ones(2, 3, device="meta"))


@from_2_7
@each_function
def test_vmap_is_a_loop_over_the_batch(function):
    """Some operands have a batch, along any of their axes."""
    rng = np.random.default_rng(0)
    for call, tensors in calls(function, 12):
        names = [name for name in tensors if rng.random() < 0.5] or [function.principal]
        axes = [int(rng.integers(tensors[name].ndim + 1)) for name in names]
        varies = learnable(function, tensors)
        batches = [
            torch.stack(
                [tensors[name] * k if name in varies else tensors[name] for k in (1, 0.5, 0.7)],
                axis,
            )
            for name, axis in zip(names, axes, strict=True)
        ]

        def on_sample(*values, call=call, tensors=tensors, names=names):
            return call(**tensors | dict(zip(names, values, strict=True)))

        samples = zip(*map(torch.unbind, batches, axes), strict=True)
        expected = tuple(
            map(torch.stack, zip(*(on_sample(*each) for each in samples), strict=True))
        )
        assert_close(torch.vmap(on_sample, tuple(axes))(*batches), expected)


@from_2_7
def test_vmap_over_scalars_over_nothing_and_twice():
    x = torch.randn(4, 3)
    assert torch.vmap(fastact.softmax)(x[0]).tolist() == [1, 1, 1]
    assert torch.vmap(fastact.sparsemax)(x[0]).tolist() == [1, 1, 1]
    assert_close(torch.vmap(torch.vmap(fastact.tanh))(x), x.tanh())
    heats = torch.tensor([0.5, 2.0])
    heated = torch.vmap(lambda heat: fastact.softmax(x, temperature=heat))(heats)
    assert_close(heated, (x / heats[:, None, None]).softmax(2))
    assert torch.vmap(fastact.logsumexp)(x[:0]).shape == (0,)
    losses, dlogits = torch.vmap(lambda z: fastact.softmax_cross_entropy(z, 1))(x[:0])
    assert (losses.shape, dlogits.shape) == ((0,), (0, 3))


@each_differentiable
def test_func_grad_agrees_with_autograd(function):
    for call, tensors in calls(function):
        names = learnable(function, tensors)

        def total(*values, call=call, tensors=tensors, names=names):
            result = call(**tensors | dict(zip(names, values, strict=True)))[0]
            return result.nan_to_num(0, 0, 0).sin().sum()

        values = [tensors[name] for name in names]
        gradient = torch.func.grad(total, tuple(range(len(names))))
        leaves = [value.clone().requires_grad_() for value in values]
        expected = torch.autograd.grad(total(*leaves), leaves)
        assert_close(gradient(*values), expected)
        if torch.__version__ >= "2.7":  # and for each sample
            twice = torch.vmap(gradient)(*(torch.stack([value] * 2) for value in values))
            assert_close(twice, tuple(torch.stack([each] * 2) for each in expected))


SMOOTH = [
    (fastact.gelu, torch.nn.functional.gelu),
    (fastact.softmax, lambda x: x.softmax(-1)),
    (lambda x: fastact.log_softmax(x, bias=x, scale=2), lambda x: (3 * x).log_softmax(-1)),
    (lambda x: fastact.softmax_cross_entropy(x, 1)[0], lambda x: -x.log_softmax(-1)[1]),
]


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize(("ours", "theirs"), SMOOTH)
def test_jacobians(ours, theirs):
    x = torch.linspace(-1, 2, 4)
    expected = torch.func.jacrev(theirs)(x)
    assert_close(torch.func.jacrev(ours)(x), expected)
    assert_close(torch.autograd.functional.jacobian(ours, x, vectorize=True), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("ours", [ours for ours, _ in SMOOTH])
def test_second_derivatives_and_tangents_stay_errors(ours):
    x, gradient = torch.ones(3), torch.func.grad(lambda t: ours(t).sin().sum())
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        torch.func.grad(lambda t: gradient(t).sum())(x)
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        gradient(x.clone().requires_grad_()).sum().backward()
    for forward_mode in torch.func.jacfwd(ours), torch.func.jacfwd(gradient):
        with pytest.raises(NotImplementedError, match="no forward mode"):
            forward_mode(x)


def mixed(x):
    """With each kind of argument."""
    h = fastact.gelu(x, "tanh", bias=0.5)
    h = fastact.softmax(h, (0, 1), bias=[0, 1, 2], where=np.array([True, True, False]), scale=2)
    size, sign = fastact.logsumexp(fastact.elu(h, 0.3), b=x, return_sign=True)
    return size * sign + fastact.softmax_cross_entropy(x, [0, 2], grad=None)[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "trace",
    [
        torch.jit.trace,
        lambda f, x: make_fx(f)(x),
        lambda f, x: make_fx(f, pre_dispatch=True)(x),
        lambda f, x: make_fx(f, tracing_mode="symbolic", _allow_non_fake_inputs=True)(x),
        lambda f, x: torch.fx.symbolic_trace(f),
        lambda f, x: torch.func.functionalize(f),
    ],
)
@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_trace_follows_other_inputs(trace, requires_grad):
    traced = trace(mixed, torch.ones(2, 3, requires_grad=requires_grad))
    x = torch.linspace(-1, 2, 6).view(2, 3).requires_grad_()
    assert_close(traced(x), mixed(x), rtol=0, atol=0)
    assert_close(*(torch.autograd.grad(f(x).sum(), x) for f in (traced, mixed)))


def test_a_traced_backward_pass_follows_its_scale():
    def gradient(x, scale):
        return torch.autograd.grad(scale * fastact.softmax_cross_entropy(x, [0, 2])[0], x)[0]

    x = torch.randn(2, 3, requires_grad=True)
    traced = make_fx(gradient)(x, torch.tensor(1.0))
    assert_close(traced(x, torch.tensor(5.0)), gradient(x, 5))


def test_out_under_a_trace():
    def in_place(x):
        assert fastact.relu(x, out=x) is x

    x = torch.tensor([-1.0, 2])
    make_fx(in_place)(torch.ones(2))(x)
    assert x.tolist() == [0, 2]
    with pytest.raises(NotImplementedError, match=r"relu: fx\.symbolic_trace cannot record out"):
        torch.fx.symbolic_trace(in_place)


class Tagged(torch.Tensor):
    pass


@each_function
def test_a_subclass_comes_back(function):
    for call, tensors in calls(function, 2):
        expected, x = call(**tensors), tensors[function.principal]
        x.requires_grad_(function in DIFFERENTIABLE)
        results = call(**tensors | {function.principal: x.as_subclass(Tagged)})
        assert {type(result) for result in results} == {Tagged}
        assert_close(tuple(result.as_subclass(torch.Tensor) for result in results), expected)
        assert results[0].requires_grad == x.requires_grad


def test_a_subclass_in_any_place_comes_back_but_a_parameter_does_not():
    x, bias = torch.ones(2), torch.ones(2, requires_grad=True)
    fastact.relu(x)  # so that the binder knows tensors
    y = fastact.relu(x, bias=bias.as_subclass(Tagged))
    y.sum().backward()
    assert (type(y), bias.grad.tolist()) == (Tagged, [1, 1])
    assert type(fastact.relu(torch.nn.Parameter(x))) is torch.Tensor


def test_a_mode_sees_both_passes_and_changes_no_result(backend):
    x = torch.randn(2, 3, requires_grad=True)
    with Recorder() as recorder:
        y = fastact.gelu(x, bias=np.float64(1))
        (gradient,) = torch.autograd.grad(y.sum(), x)
        assert isinstance(fastact.relu(np.ma.ones(3), bias=x[0].detach()), np.ma.MaskedArray)
    assert [operator.name() for operator, _ in recorder.calls] == [
        "fastact::gelu",
        "fastact::gelu_backward",
    ]
    plain = fastact.gelu(x, bias=np.float64(1))
    assert_close((y, gradient), (plain, *torch.autograd.grad(plain.sum(), x)), rtol=0, atol=0)


def test_a_default_device_changes_no_result():
    x = torch.tensor([-1.0, 2], requires_grad=True)
    with torch.device("meta"):
        assert fastact.relu(x, bias=0.5).tolist() == [0, 2.5]
        assert fastact.relu(x.as_subclass(Tagged), bias=[0.5, 1]).tolist() == [0, 3]
