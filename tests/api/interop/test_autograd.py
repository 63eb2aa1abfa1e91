"""Any function can stand in a PyTorch model and train."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import fastact
from fastact.catalogue import BACKWARDS, FUNCTIONS
from random_calls import random_call

torch = pytest.importorskip("torch")
functional = torch.nn.functional

DIFFERENTIABLE = [function for function in FUNCTIONS if function.is_loss or function in BACKWARDS]
NO_GRADIENT = {"labels", "targets", "where", "temperature", "sample_weight", "pos_weight"}
NO_GRADIENT |= {"segment_ids", "offsets"}


def leaf(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(*shape, dtype=dtype, generator=generator, requires_grad=True)


def test_the_other_functions_are_gradients_themselves():
    assert all("_backward" in f.name for f in FUNCTIONS if f not in DIFFERENTIABLE)


@pytest.mark.parametrize("function", DIFFERENTIABLE, ids=lambda function: function.name)
def test_gradcheck(function):
    rng = np.random.default_rng(zlib.crc32(function.name.encode()))
    for _ in range(4 if function.module == "activations" else 16):
        call = random_call(function, rng)
        if function.is_loss and call.options.get("grad", 1) is not None:
            call.arrays.pop("grad", None)
            call.options["grad"] = 1.0  # autograd refuses any other
        tensors = {name: torch.tensor(array) for name, array in call.arrays.items()}
        names = [
            n for n in tensors if n not in NO_GRADIENT and (n, function.is_loss) != ("weight", True)
        ]
        if "bias" in tensors and is_nan(call()[0]):
            tensors["bias"] *= 0.1  # back into the domain

        def first_result(*values, call=call, names=names, tensors=tensors):
            return call(**tensors | dict(zip(names, values, strict=True)))[0].nan_to_num(0, 0, 0)

        inputs = [tensors[name].requires_grad_() for name in names]
        assert torch.autograd.gradcheck(first_result, inputs, fast_mode=True), call


def is_nan(array):
    return np.isnan(array).any()


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.hidden, self.gate, self.up = (torch.nn.Linear(8, 8) for _ in range(3))
        self.slopes, self.head = torch.nn.Parameter(torch.full((8,), 0.25)), torch.nn.Linear(8, 3)

    def with_fastact(self, x, labels):
        h = fastact.gelu(x @ self.hidden.weight.T, bias=self.hidden.bias)
        h = fastact.softmax(h @ h.T, scale=0.3, causal=True) @ h + x
        h = fastact.prelu(fastact.swiglu(self.gate(h), self.up(h)), self.slopes)
        return fastact.softmax_cross_entropy(self.head(h), labels, label_smoothing=0.1)[0]

    def with_pytorch(self, x, labels):
        h = functional.gelu(self.hidden(x))
        h = functional.scaled_dot_product_attention(h, h, h, is_causal=True, scale=0.3) + x
        h = functional.prelu(functional.silu(self.gate(h)) * self.up(h), self.slopes)
        return functional.cross_entropy(self.head(h), labels, label_smoothing=0.1)


def test_a_model_trains_to_the_same_loss(backend):
    x, histories = leaf(64, 8, dtype=torch.float32).detach(), []
    for forward in Model.with_fastact, Model.with_pytorch:
        model, history = Model(), []
        optimizer = torch.optim.SGD(model.parameters(), 0.3)
        for _ in range(60):
            optimizer.zero_grad()
            loss = forward(model, x, x[:, :3].argmax(1))
            loss.backward()
            optimizer.step()
            history.append(loss.item())
        histories.append(history)
    assert histories[0][-1] < 0.6 * histories[0][0]
    np.testing.assert_allclose(*histories, rtol=1e-4)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_where_autograd_is_off_a_parameter_is_just_data(mode, backend):
    bias, x = torch.nn.Parameter(torch.ones(2)), torch.tensor([-3.0, 1])
    with mode():
        y = fastact.relu(x, bias=bias)
        assert (type(y), y.requires_grad, y.tolist()) == (torch.Tensor, False, [0, 2])
        assert fastact.elu(x, bias[0]).tolist() == fastact.elu(x).tolist()
        assert fastact.relu(x, out=bias) is bias
    assert (bias.requires_grad, bias.tolist()) == (True, [0, 1])


def test_out_beside_autograd_is_an_error():
    x, plain = leaf(3), torch.zeros(3, dtype=torch.float64)
    for given, out in (x, plain), (plain, x), (x, np.zeros(3)):
        with pytest.raises(ValueError, match="relu: out does not work with autograd"):
            fastact.relu(given, out=out)
    assert not plain.any()


@pytest.mark.parametrize("scale", [1.0, 2.0**20, np.inf])
@pytest.mark.parametrize("options", [{}, {"grad": None}, {"grad": 1}])
def test_a_loss_scale_comes_before_the_rounding(scale, options):
    logits = torch.tensor([[0, -12]] * 1000, dtype=torch.float16, requires_grad=True)
    loss, dlogits = fastact.softmax_cross_entropy(logits, np.zeros(1000, int), **options)
    assert dlogits is None or not dlogits.requires_grad
    (loss * scale).backward()
    expected = torch.tensor(scale * np.exp(-12) / 1000).half().item()
    assert logits.grad[0, 1].item() == pytest.approx(expected, rel=2e-3)


def test_a_graph_may_be_run_twice():
    logits = leaf(4, 3)
    loss, dlogits = fastact.sigmoid_cross_entropy(logits, np.ones((4, 3)))
    before = dlogits.clone()
    loss.backward(retain_graph=True)
    loss.backward()
    assert torch.equal(logits.grad, 2 * before)
    assert torch.equal(dlogits, before)


LOSSES = [fastact.softmax_cross_entropy, fastact.sigmoid_cross_entropy]
each_loss = pytest.mark.parametrize("loss_of", LOSSES, ids=lambda function: function.__name__)


@each_loss
@pytest.mark.parametrize(
    "grad", [16.0, 0, np.float32(2), [1.0], np.ones(1), torch.tensor(2.0), torch.ones(1)]
)
def test_grad_beside_autograd_is_an_error(loss_of, grad, backend):
    logits, targets = leaf(1, 2), torch.tensor([[1.0, 0]])
    with pytest.raises(ValueError, match=r"Use \(scale \* loss\).backward\(\)"):
        loss_of(logits, targets, grad=grad, reduction="none")
    with torch.no_grad():
        _, scaled = loss_of(logits, targets, grad=grad, reduction="none")
        _, plain = loss_of(logits, targets, reduction="none")
    assert torch.allclose(scaled, float(np.ravel(grad)[0]) * plain)


def test_distillation():
    student, teacher, heat = leaf(4, 3), leaf(4, 3).detach().flip(0), 4.0
    soft = (teacher / heat).softmax(1)
    loss, _ = fastact.softmax_cross_entropy(student, soft, temperature=heat)
    (heat**2 * loss).backward()
    assert torch.allclose(student.grad, heat * ((student / heat).softmax(1) - soft) / 4)


@each_loss
@pytest.mark.parametrize("hold", [lambda t: t, torch.flatten, torch.detach, torch.Tensor.numpy])
@pytest.mark.parametrize("retain_graph", [False, True])
@pytest.mark.parametrize("size", [4, 200])
def test_a_gradient_is_apart_from_dlogits(loss_of, hold, retain_graph, size):
    logits = leaf(size * size)  # behind a view, so that autograd makes no copy of its own
    loss, dlogits = loss_of(logits.view(size, size), torch.eye(size))
    held, before = hold(dlogits), dlogits.flatten().tolist()
    del dlogits
    loss.backward(retain_graph=retain_graph)
    assert logits.grad.flatten().tolist() == before
    logits.grad.zero_()
    assert held.flatten().tolist() == before


@each_loss
def test_a_retained_graph_keeps_its_own_dlogits(loss_of):
    logits = leaf(200, 200)
    loss = loss_of(logits, torch.eye(200))[0]
    (first,) = torch.autograd.grad(loss, logits, retain_graph=True)
    before = first.clone()
    first.zero_()
    assert torch.equal(torch.autograd.grad(loss, logits)[0], before)


@pytest.mark.skipif(torch.__version__ < "2.13", reason="an earlier PyTorch may not say who owns it")
def test_large_dlogits_that_nobody_holds_is_not_copied():
    logits = leaf(200, 200)
    loss, dlogits = fastact.softmax_cross_entropy(logits, torch.arange(200))
    address = dlogits.data_ptr()
    del dlogits
    assert torch.autograd.grad(loss, logits)[0].data_ptr() == address


@pytest.mark.parametrize("function", [fastact.tanh, fastact.identity, fastact.log_softmax])
@pytest.mark.parametrize("length", [3, 10_000])
def test_the_gradients_of_x_and_bias_are_apart(function, length):
    x, bias, grad = leaf(2 * length), leaf(2 * length), leaf(2, length).detach()
    function(x.view(2, -1), bias=bias.view(2, -1)).backward(grad)
    assert torch.equal(x.grad, bias.grad)
    assert len({x.grad.data_ptr(), bias.grad.data_ptr(), grad.data_ptr()}) == 3


# A call on x and b, PyTorch's for the same, and how many rows b has.
SCALED_OR_SUMMED = {
    "softmax": (
        lambda x, b: fastact.softmax(x, bias=b, scale=0.01),
        lambda x, b: (0.01 * x + b).softmax(1),
        32,
    ),
    "softmin": (
        lambda x, b: fastact.softmin(x, bias=b, scale=3),
        lambda x, b: (b - 3 * x).softmax(1),
        32,
    ),
    "softmax of one bias": (
        lambda x, b: fastact.softmax(x, bias=b),
        lambda x, b: (x + b).softmax(1),
        1,
    ),
    "gelu": (lambda x, b: fastact.gelu(x, bias=b), lambda x, b: functional.gelu(x + b), 1),
    "prelu": (
        lambda x, b: fastact.prelu(x, 0.75001, bias=b),  # 0.75, in 16 bits
        lambda x, b: functional.leaky_relu(x + b, 0.75),
        1,
    ),
    "swiglu": (fastact.swiglu, lambda x, b: functional.silu(x) * b, 1),
    "logaddexp": (lambda x, b: fastact.logaddexp(b, x), torch.logaddexp, 1),
}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("case", SCALED_OR_SUMMED)
def test_a_16_bit_gradient_is_no_less_accurate_than_pytorchs(case, dtype):
    ours, theirs, rows = SCALED_OR_SUMMED[case]
    inputs = leaf(32, 256, dtype=dtype), leaf(rows, 256, 1, dtype=dtype)[..., 0]
    grad = leaf(32, 256, 2, dtype=dtype)[..., 0].detach() / 16
    wide = [each.double() for each in inputs]
    exact = torch.autograd.grad(theirs(*wide), wide, grad.double())
    found = (torch.autograd.grad(function(*inputs), inputs, grad) for function in (ours, theirs))
    for true, our, their in zip(exact, *found, strict=True):
        assert (our - true).norm() <= 1.05 * (their - true).norm()


@pytest.mark.parametrize("function", [fastact.softmax, fastact.log_softmax, fastact.softmin])
def test_the_gradient_of_a_bias_is_no_rescaled_dx(function):
    """With this scale, dx underflows to 0."""
    x, bias = torch.zeros(4, 8, dtype=torch.float16), leaf(4, 8, dtype=torch.float16)
    grad = leaf(8, 4, dtype=torch.float16).detach().T
    small, plain = (
        torch.autograd.grad(function(x, bias=bias, scale=scale), bias, grad)[0]
        for scale in (1e-9, 1)
    )
    assert plain.all() and torch.equal(small, plain)


def test_only_a_function_that_saves_its_result_scales_x_beside_a_bias():
    """That is the one way in which the node can get the bias's gradient without dividing dx."""
    for function in DIFFERENTIABLE:
        assert function.saves or all(operand.shifts in ("", "1") for operand in function.inputs)


@pytest.mark.parametrize("function", [fastact.softmax, fastact.log_softmax, fastact.softmin])
def test_an_entry_that_is_left_out_takes_no_gradient_and_gives_none(function, backend):
    x, where = leaf(3, 4), torch.tensor([[1, 0, 1, 1], [0] * 4, [1] * 4]).bool()
    bias = torch.tensor([0, 1, -np.inf, 2], dtype=torch.float64)
    options = {"where": where, "bias": bias, "causal": True, "temperature": 0.5}
    grad = leaf(4, 3).detach().T.masked_fill(~where | bias.isinf(), np.nan)
    expected = getattr(fastact, f"{function.__name__}_backward")(grad, x.detach(), **options)
    assert expected.isfinite().all()
    torch.testing.assert_close(torch.autograd.grad(function(x, **options), x, grad)[0], expected)


@pytest.mark.parametrize("function", [f for f in FUNCTIONS if f.saves], ids=lambda f: f.name)
def test_a_saved_result_may_not_be_changed_but_its_input_may(function):
    segments = {"offsets": [0, 2]} if "offsets" in function.arguments else {}
    x, public = leaf(2, 3), partial(getattr(fastact, function.name), **segments)
    (expected,) = torch.autograd.grad(public(x)[0, 0], x)
    y = public(hidden := x + 0)
    hidden += 1
    assert torch.equal(torch.autograd.grad(y[0, 0], x, retain_graph=True)[0], expected)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.mul_(2).sum().backward()


def saved_bytes(forward):
    """The memory that the graph of `forward()` keeps alive for its backward pass."""
    storages = {}

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        forward()
    return sum(storage.nbytes() for storage in storages.values())


def test_a_cnn_keeps_no_more_memory_than_with_pytorchs_functions():
    def forward(relu, loss_of):
        h = leaf(4, 3, 16, 16, dtype=torch.float32)
        for channels in 3, 8, 8:
            h = relu(torch.nn.BatchNorm2d(8)(torch.nn.Conv2d(channels, 8, 3)(h)))
        return loss_of(functional.max_pool2d(h, 2).flatten(1), torch.arange(4))

    ours = saved_bytes(lambda: forward(fastact.relu, fastact.torch.cross_entropy))
    assert 0 < ours <= saved_bytes(lambda: forward(torch.relu, functional.cross_entropy))


def test_a_transformer_keeps_no_more_memory_than_with_pytorchs_functions():
    def forward(attend, gelu, swiglu, log_softmax):
        h = leaf(2, 32, 16, dtype=torch.float32)
        query, key, value = torch.nn.Linear(16, 48)(h).chunk(3, -1)
        h = h + attend(query @ key.mT, torch.full((32, 32), -np.inf).triu(1)) @ value
        h = h + torch.nn.Linear(64, 16)(gelu(torch.nn.Linear(16, 64)(h)))
        h = h + torch.nn.Linear(32, 16)(swiglu(*torch.nn.Linear(16, 64)(h).chunk(2, -1)))
        return functional.nll_loss(log_softmax(h.flatten(0, 1), -1), torch.arange(64) % 16)

    ours = [lambda s, mask: fastact.softmax(s, scale=0.25, bias=mask), fastact.gelu]
    ours += [fastact.swiglu, fastact.log_softmax]
    theirs = [lambda s, mask: (s / 4 + mask).softmax(-1), functional.gelu]
    theirs += [lambda gate, up: functional.silu(gate) * up, torch.log_softmax]
    assert 0 < saved_bytes(lambda: forward(*ours)) <= saved_bytes(lambda: forward(*theirs))


@pytest.mark.parametrize(
    "function",
    [
        fastact.tanh,
        fastact.logsumexp,
        lambda x: fastact.softmax(x, bias=x, scale=2),
        lambda x: fastact.softmax_cross_entropy(x, [0, 1])[0],
        lambda x: fastact.softmax_cross_entropy(x, [0, 1], reduction="none")[0],
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_gradient_of_zeros_that_has_no_memory(function, dtype):
    x = leaf(2, 3, dtype=dtype)
    function(x).sgn().sum().backward()
    assert x.grad.tolist() == [[0] * 3] * 2


@pytest.mark.parametrize("constant", [0.5, np.full(3, 0.5), [0.5] * 3])
def test_an_operand_that_is_no_tensor_gets_no_gradient(constant):
    x = leaf(3)
    for ours, theirs in [
        (fastact.prelu(x, constant), functional.leaky_relu(x, 0.5)),
        (fastact.swiglu(x, constant), functional.silu(x) / 2),
        (fastact.reglu(constant, x), x / 2),
        (fastact.relu(constant, bias=x[0]).mean(), (x[0] + 0.5).relu()),
    ]:
        assert torch.allclose(*(torch.autograd.grad(y.sum(), x)[0] for y in (ours, theirs)))


def test_a_sparse_gradient():
    x = leaf(3, 2)
    functional.embedding(torch.tensor([1]), fastact.tanh(x), sparse=True).sum().backward()
    assert torch.allclose(x.grad, (1 - x.tanh() ** 2) * torch.tensor([[0], [1], [0]]))


def test_impossible_events_get_no_gradient():
    a = torch.full((2,), -np.inf, requires_grad=True)
    fastact.logaddexp(a[0], a[1]).backward()
    assert a.grad.tolist() == [0, 0]


def test_changes_before_the_backward_pass_are_harmless_or_noticed():
    x, bias = leaf(3), np.zeros(3)
    y = fastact.tanh(x, bias=bias)
    bias += 5
    assert torch.allclose(torch.autograd.grad(y.mul_(1).sum(), x)[0], 1 - x.tanh() ** 2)
    y = fastact.tanh(hidden := x + 0)
    hidden += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize(
    "function",
    [fastact.gelu, fastact.logsumexp, lambda x: fastact.softmax_cross_entropy(x, 1)[0]],
)
def test_a_second_derivative_is_an_error(function):
    x = leaf(3)
    (slope,) = torch.autograd.grad(function(x).sum(), x, create_graph=True)
    assert torch.equal(slope, torch.autograd.grad(function(x).sum(), x)[0])
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        (slope * x).sum().backward()
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        fastact.swiglu_backward(1.0, x, x)[1].sum().backward()


def test_what_has_no_gradient_says_so():
    logits = leaf(2, 3)
    with pytest.raises(NotImplementedError, match=r"Pass labels.detach\(\)"):
        fastact.softmax_cross_entropy(logits, logits.softmax(1))[0].backward()
    with pytest.raises(ValueError, match="elu: alpha requires grad"):
        fastact.elu(logits, logits[0, 0])
    with pytest.raises(TypeError, match="relu: x must be a tensor or a plain array"):
        fastact.relu(np.ma.ones(3), bias=logits[0])


def test_mixed_types_give_each_gradient_its_own():
    x, bias = leaf(4, 3, dtype=torch.bfloat16), leaf(3, dtype=torch.float32)
    fastact.identity(x, bias=bias).sum().backward()
    assert (x.grad.dtype, bias.grad.dtype, bias.grad.tolist()) == (x.dtype, bias.dtype, [4] * 3)


@pytest.mark.filterwarnings("ignore")
def test_compile_keeps_the_gradient():
    x = leaf(5)
    torch.compile(lambda t: fastact.tanh(t * 2).sum(), backend="aot_eager")(x).backward()
    assert torch.allclose(x.grad, 2 - 2 * (2 * x).tanh() ** 2)


@pytest.mark.filterwarnings("ignore")
def test_a_call_while_another_thread_compiles(backend):
    logits = leaf(2, 3)

    def train():
        with fastact.use_backend(backend):
            fastact.softmax_cross_entropy(logits, [0, 1])[0].backward()

    def compiler(graph, _):
        with ThreadPoolExecutor() as pool:
            pool.submit(train).result()
        return graph

    torch.compile(lambda x: x + 1, backend=compiler)(torch.ones(1))
    assert torch.allclose(logits.grad, (logits.softmax(1) - torch.eye(2, 3)) / 2)
