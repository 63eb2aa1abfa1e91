"""`fastact.torch` gives what PyTorch's own losses give."""

import inspect
import tracemalloc
from contextlib import contextmanager
from importlib import import_module
from math import inf, nan

import pytest

import fastact

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("one_pytorch_thread")
functional = torch.nn.functional

SOFTMAX, SIGMOID = NAMES = "cross_entropy", "binary_cross_entropy_with_logits"
# The oldest PyTorch has no cross entropy in float16 to compare with.
FLOATS = (
    torch.float64,
    torch.float32,
    torch.bfloat16,
    *[torch.float16] * (torch.__version__ >= "2.7"),
)
each_loss = pytest.mark.parametrize("name", NAMES)
each_reduction = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Passive(import_module("torch.utils._python_dispatch").TorchDispatchMode):
    """Under any mode, a loss goes by way of its operator, as it does when it is compiled."""

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        return operator(*arguments, **keywords or {})


@pytest.fixture(params=["at once", "operator"])
def route(request):
    if request.param == "at once":
        yield
    elif torch.__version__ < "2.7":
        pytest.skip("needs PyTorch 2.7")
    else:
        with Passive():
            yield


@contextmanager
def without_pytorchs_own():
    with pytest.MonkeyPatch.context() as patch:
        for name in NAMES:
            patch.setattr(functional, name, None)
        yield


def both_passes(loss_of, input, *arguments, **options):
    """The loss, and the gradients of a multiple of it for whatever requires grad."""
    input = input.detach().requires_grad_()
    loss = loss_of(input, *arguments, **options)
    leaves = [t for t in (input, *arguments) if getattr(t, "requires_grad", False)]
    scale = torch.linspace(0.25, 1, loss.numel()).view(loss.shape).to(loss.dtype)
    with torch.no_grad():
        alone = loss_of(input, *arguments, **options)
    return loss, alone, *torch.autograd.grad(loss, leaves, scale)


def assert_agree(name, *arguments, is_ours=True, tolerance=None, **options):
    expected = both_passes(getattr(functional, name), *arguments, **options)
    with without_pytorchs_own() if is_ours else torch.enable_grad():
        actual = both_passes(getattr(fastact.torch, name), *arguments, **options)
    if tolerance or arguments[0].itemsize > 2:
        torch.testing.assert_close(actual, expected, equal_nan=True, rtol=tolerance, atol=tolerance)
        return
    # PyTorch rounds to 16 bits several times. So fastact must be as near to its float64 result.
    wide_options = {key: widened(value) for key, value in options.items()}
    exact = both_passes(getattr(functional, name), *map(widened, arguments), **wide_options)
    for ours, theirs, true in zip(actual, expected, exact, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        rounding = 2 * torch.finfo(ours.dtype).eps * true.abs() + 1e-6
        assert ((ours - true).abs() <= (theirs - true).abs() + rounding).all()


def widened(value):
    return (
        value.double() if isinstance(value, torch.Tensor) and value.is_floating_point() else value
    )


def example(name, *shape, dtype=torch.float32):
    logits = 2 * torch.randn(shape, dtype=dtype)
    if name == SIGMOID:
        return logits, torch.rand(shape, dtype=dtype)
    return logits, torch.randint(shape[len(shape) > 1], shape[:1] * (len(shape) > 1) + shape[2:])


@pytest.mark.parametrize("name", [*NAMES, "CrossEntropyLoss", "BCEWithLogitsLoss"])
def test_the_signatures_are_pytorchs(name):
    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    own = getattr(functional, name, None) or getattr(torch.nn, name)
    assert parameters(getattr(fastact.torch, name)) == parameters(own)


@each_loss
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.filterwarnings("ignore")
def test_every_sample_of_pytorchs_opinfo(name, dtype):
    pytest.importorskip("expecttest")
    database = import_module("torch.testing._internal.common_methods_invocations").op_db
    [info] = [each for each in database if each.name == f"nn.functional.{name}"]
    for requires_grad in False, True:
        samples = [*info.reference_inputs("cpu", dtype, requires_grad)]
        assert len(samples) > 15
        for sample in samples:
            for each in sample, sample.noncontiguous():
                assert_agree(name, each.input, *each.args, is_ours=False, **each.kwargs)


@each_reduction
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(5,), (6, 5), (2, 5, 3), (2, 5, 3, 4)])
def test_fastact_computes_each_kind_of_cross_entropy(reduction, dtype, shape, route):
    logits, labels = example(SOFTMAX, *shape, dtype=dtype)
    soft = torch.randn(shape).softmax(min(len(shape) - 1, 1)).to(dtype)
    padded = labels.flatten().index_fill(0, torch.tensor(0), -100).view(labels.shape)
    for weight in None, torch.rand(5, dtype=dtype) + 0.5:
        for smoothing in 0.0, 0.2:
            options = {"reduction": reduction, "label_smoothing": smoothing}
            for target in labels, soft, *[padded] * (len(shape) > 1):
                assert_agree(SOFTMAX, logits, target, weight, **options)
    if logits.ndim > 2:  # as from a language model
        assert_agree(
            SOFTMAX, logits.mT.contiguous().mT, labels, ignore_index=1, reduction=reduction
        )


@each_reduction
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(), (4,), (4, 1), (4, 4), (2, 4, 4)])
def test_fastact_computes_each_kind_of_binary_loss(reduction, dtype, shape, route):
    logits, targets = example(SIGMOID, *shape, dtype=dtype)
    for weight_shape in None, (), shape[-1:], shape, shape[:-1] + (1,) * bool(shape):
        weight = None if weight_shape is None else torch.randn(weight_shape, dtype=dtype) / 2
        for pos_weight in None, torch.rand(shape[-1:], dtype=dtype) + 0.5:
            options = {"reduction": reduction, "pos_weight": pos_weight}
            assert_agree(SIGMOID, logits, targets, weight, **options)


@each_loss
def test_on_either_backend(name, backend):
    assert_agree(name, *example(name, 4, 3))


ROWS = [[1.0, 2, 3], [0, -1, 5]]
UNUSUAL = {
    "every row ignored": (SOFTMAX, ROWS, [-100, -100], None),
    "labels without weight": (SOFTMAX, ROWS, [0, 0], [0.0, 1, 1]),
    "a negative class weight": (SOFTMAX, ROWS, [0, 1], [-1.0, 3, 1]),
    "+inf at the label": (SOFTMAX, [[inf, 2, 3], ROWS[1]], [0, 1], None),
    "+inf elsewhere": (SOFTMAX, [[inf, 2, 3], ROWS[1]], [1, 1], None),
    "+inf beside a label without weight": (SOFTMAX, [[inf, 2, 3], ROWS[1]], [1, 2], [1.0, 0, 1]),
    "-inf at the label": (SOFTMAX, [[-inf, 2, 3], ROWS[1]], [0, 1], None),
    "-inf elsewhere": (SOFTMAX, [[-inf, 2, 3], ROWS[1]], [1, 1], None),
    "a row of -inf": (SOFTMAX, [[-inf] * 3, ROWS[1]], [1, 1], None),
    "NaN": (SOFTMAX, [[nan, 2, 3], ROWS[1]], [1, 1], None),
    "an empty slice": (SOFTMAX, torch.ones(2, 3)[:0], torch.ones(2).long()[:0], None),
    "no rows": (SOFTMAX, torch.ones(0, 3), torch.ones(0).long(), None),
    "one class": (SOFTMAX, [[1.0], [2.0]], [[1.0], [1.0]], None),
    "counts": (SOFTMAX, ROWS, [[1.0, 2, 0], [0, 0, 0]], None),
    "-inf with no probability": (SOFTMAX, [[-inf, 2, 3]], [[0.0, 1, 0]], None),
    "labels of bytes": (SOFTMAX, ROWS, torch.tensor([0, 1], dtype=torch.uint8), None),
    "a learned target": (SOFTMAX, ROWS, torch.eye(2, 3, requires_grad=True), None),
    "wider probabilities": (SOFTMAX, ROWS, torch.eye(2, 3).double(), None),
    "targets beyond 1": (SIGMOID, [1.0, 2], [2.0, -1], None),
    "an infinite logit that is right": (SIGMOID, [inf, -inf, 1], [1.0, 0, 1], None),
    "an infinite logit that is wrong": (SIGMOID, [inf, 1], [0.0, 1], None),
    "NaN without weight": (SIGMOID, [nan, 1], [0.0, 1], [0.0, 1]),
    "an infinite weight": (SIGMOID, [1.0, 1], [0.0, 1], [inf, 1]),
    "no entries": (SIGMOID, [], [], None),
    "a learned binary target": (SIGMOID, [1.0, 2], torch.rand(2, requires_grad=True), None),
    "wider targets": (SIGMOID, [1.0, 2], torch.rand(2).double(), None),
}


@each_reduction
@pytest.mark.parametrize("case", UNUSUAL)
def test_what_fastact_would_refuse_or_read_otherwise(case, reduction, route):
    name, *values = UNUSUAL[case]
    tensors = [None if each is None else torch.as_tensor(each) for each in values]
    assert_agree(name, *tensors, is_ours=False, reduction=reduction)


@pytest.mark.parametrize("dtype", FLOATS)
def test_an_infinite_labelled_logit_is_found_in_any_layout(dtype):
    logits, labels = example(SOFTMAX, 2, 3, 4, 2, dtype=dtype)
    logits, labels = logits.transpose(2, 3), labels.transpose(1, 2)
    logits[1, labels[1, 1, 2], 1, 2] = inf
    assert fastact.torch.cross_entropy(logits, labels).isnan()


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        (SOFTMAX, (torch.tensor([0, 3]),), {}),
        (SOFTMAX, (torch.tensor([0, -1]),), {}),
        (SOFTMAX, (torch.tensor([0]),), {}),
        (SOFTMAX, (torch.tensor([[0], [1]]),), {}),
        (SOFTMAX, (torch.tensor([0.0, 1]),), {}),
        (SOFTMAX, (torch.tensor([0, 1]).int(),), {}),
        (SOFTMAX, (torch.eye(2, 3).long(),), {}),
        (SOFTMAX, (torch.eye(2, 3),), {"ignore_index": 0}),
        (SOFTMAX, (torch.tensor([0, 1]), torch.ones(2)), {}),
        (SOFTMAX, (torch.tensor([0, 1]), torch.ones(3, requires_grad=True)), {}),
        (SOFTMAX, (torch.tensor([0, 1]),), {"reduction": None}),
        (SOFTMAX, (torch.tensor([0, 1]), torch.ones(3).double()), {}),
        (SOFTMAX, (torch.tensor([0, 1]),), {"reduction": "most"}),
        (SOFTMAX, (torch.tensor([0, 1]),), {"label_smoothing": 2.0}),
        (SOFTMAX, (torch.tensor([0, 1]),), {"ignore_index": None}),
        (SOFTMAX, (torch.tensor([0, 1]),), {"ignore_index": 2**70}),
        (SOFTMAX, ([0, 1],), {}),
        (SIGMOID, (torch.ones(2, 1),), {}),
        (SIGMOID, (torch.ones(2, 3).long(),), {}),
        (SIGMOID, (torch.ones(2, 3).bool(),), {}),
        (SIGMOID, (torch.ones(2, 3), torch.ones(2)), {}),
    ],
)
def test_the_errors_are_pytorchs(name, arguments, options):
    errors = []
    for module in fastact.torch, functional:
        with pytest.raises((IndexError, RuntimeError, TypeError, ValueError)) as caught:
            getattr(module, name)(torch.tensor(ROWS), *arguments, **options)
        errors.append((caught.type, str(caught.value).partition("\n")[0]))
    assert errors[0] == errors[1]


@each_loss
def test_the_old_names_for_a_reduction(name):
    with pytest.warns(UserWarning, match="size_average and reduce"):
        assert_agree(name, *example(name, 4, 3), size_average=False)
        assert_agree(name, *example(name, 4, 3), reduce=False)


def test_the_modules():
    weight = torch.rand(3)
    for module, name, options in [
        ("CrossEntropyLoss", SOFTMAX, {"ignore_index": 1, "label_smoothing": 0.1}),
        ("BCEWithLogitsLoss", SIGMOID, {"pos_weight": weight + 1}),
    ]:
        kinds = getattr(fastact.torch, module), getattr(torch.nn, module)
        ours, theirs = (kind(weight, reduction="sum", **options) for kind in kinds)
        inputs = example(name, 8, 3)
        expected = both_passes(theirs, *inputs)
        with without_pytorchs_own():
            torch.testing.assert_close(both_passes(ours, *inputs), expected)
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@each_loss
@each_reduction
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("shape", [(6, 5), (1, 5, 7)])
def test_under_autocast(name, reduction, dtype, shape, route, monkeypatch):
    """Targets and weights stay float32. PyTorch computes in float32 too, so they agree closely."""
    monkeypatch.setattr("fastact.torch.passes.BLOCK_ENTRIES", 8)
    logits, target = example(name, *shape)
    weight = torch.rand(5 if name == SOFTMAX else shape[-1])
    with torch.autocast("cpu", dtype):
        for each in target, torch.randn(shape).softmax(1):
            assert_agree(name, logits.to(dtype), each, weight, reduction=reduction, tolerance=8e-3)


@each_loss
@pytest.mark.parametrize("scale", [2.0**16, 2.0**40, inf])
def test_a_grad_scaler_takes_and_skips_the_same_steps(name, scale, route):
    features, (_, target), runs = torch.randn(512, 8), example(name, 512, 100), []
    for module in fastact.torch, functional:
        torch.manual_seed(0)
        model, scales = torch.nn.Linear(8, 100), []
        optimizer = torch.optim.SGD(model.parameters(), 1.0)
        scaler = torch.amp.GradScaler("cpu", scale, backoff_factor=2.0**-8, growth_interval=2)
        for _ in range(6):
            optimizer.zero_grad()
            with torch.autocast("cpu", torch.float16):
                loss = getattr(module, name)(model(features), target)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
        runs.append((scales, loss, model.weight))
    torch.testing.assert_close(*runs, rtol=1e-3, atol=1e-4)


@each_loss
@each_reduction
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_retained_graph_gives_gradients_of_their_own(name, reduction, dtype):
    logits, target = example(name, 4, 3, dtype=dtype)
    loss = getattr(fastact.torch, name)(logits.requires_grad_(), target, reduction=reduction).sum()
    (first,) = torch.autograd.grad(loss, logits, retain_graph=True)
    (doubled,) = torch.autograd.grad(2 * loss, logits, retain_graph=True)
    first.zero_()
    assert torch.equal(2 * torch.autograd.grad(loss, logits)[0], doubled)


@each_loss
@each_reduction
def test_a_loss_may_be_changed_in_place(name, reduction):
    def accumulated(input, target):
        loss = module_of_loss(input, target, reduction=reduction)
        loss /= 4
        return loss

    inputs, results = example(name, 4, 3), []
    for module in fastact.torch, functional:
        module_of_loss = getattr(module, name)
        results.append(both_passes(accumulated, *inputs))
    torch.testing.assert_close(*results)


@each_loss
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_second_derivative_is_an_error(name, dtype, route):
    logits, target = example(name, 4, 3, dtype=dtype)
    loss = getattr(fastact.torch, name)(logits.requires_grad_(), target)
    (slope,) = torch.autograd.grad(loss, logits, create_graph=True)
    assert torch.equal(slope, torch.autograd.grad(loss, logits, retain_graph=True)[0])
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        torch.autograd.grad((slope * logits).sum(), logits)


@each_loss
@pytest.mark.filterwarnings("ignore")
def test_transforms_other_devices_and_subclasses(name):
    class Tagged(torch.Tensor):
        pass

    logits, target = example(name, 4, 3)
    ours, theirs = getattr(fastact.torch, name), getattr(functional, name)
    for use in [
        lambda f: torch.vmap(torch.func.grad(f))(logits, target),
        lambda f: torch.func.hessian(f)(logits, target),
        lambda f: torch.jit.trace(f, (2 * logits, target))(logits, target),
        lambda f: torch.fx.symbolic_trace(lambda x, y: f(x, y))(logits, target),
        lambda f: torch.autograd.functional.jacobian(
            lambda x: f(x, target), logits, vectorize=True
        ),
    ]:
        torch.testing.assert_close(use(ours), use(theirs))
    assert ours(logits.to("meta"), target.to("meta")).is_meta
    assert type(ours(logits.as_subclass(Tagged), target)) is Tagged


@pytest.mark.skipif(torch.__version__ < "2.7", reason="needs PyTorch 2.7")
@each_loss
@each_reduction
def test_opcheck(name, reduction):
    logits, target = example(name, 3, 4, 5)
    scalars = (reduction, -100, 0.1) if name == SOFTMAX else (None, reduction)
    arguments = logits.mT.contiguous().mT.requires_grad_(), target, None, *scalars
    outcome = torch.library.opcheck(getattr(torch.ops.fastact, name).default, arguments)
    assert set(outcome.values()) == {"SUCCESS"}


def largest_allocation(work):
    """In bytes, by PyTorch or by NumPy, which allocates fastact's results."""
    work()
    with torch.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        work()
        _, by_numpy = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return max([by_numpy, *(event.cpu_memory_usage for event in profile.events())])


@pytest.mark.filterwarnings("ignore")
@each_loss
@pytest.mark.parametrize("kind", ["plain", "weighted", "transposed", "autocast", "soft"])
def test_evaluation_makes_nothing_the_size_of_the_logits(name, kind):
    logits, target = example(name, 8, 512, 512)
    if kind == "transposed":
        logits = logits.mT
    target = logits.softmax(1) if kind == "soft" else target
    logits = (logits.bfloat16() if kind == "autocast" else logits).requires_grad_()
    arguments = target, torch.rand(512) if kind == "weighted" else None
    with torch.autocast("cpu", enabled=kind == "autocast"):
        with torch.no_grad():
            ours, theirs = (
                largest_allocation(lambda m=module: getattr(m, name)(logits, *arguments))
                for module in (fastact.torch, functional)
            )
        frozen = largest_allocation(
            lambda: getattr(fastact.torch, name)(logits.detach(), *arguments)
        )
    assert max(ours, frozen) < logits.nbytes / 3 < theirs
