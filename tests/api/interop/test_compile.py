"""Whole models under `torch.compile` and `torch.export`."""

import logging
import shutil
import subprocess
import sys
import warnings
from copy import deepcopy

import numpy as np
import pytest
from test_operators import assert_close, calls, learnable

import fastact
from fastact.catalogue import BACKWARDS, FUNCTIONS

torch = pytest.importorskip("torch", minversion="2.7")
pytestmark = pytest.mark.usefixtures("one_pytorch_thread")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.fixture
def no_warnings():
    """Neither Python's, nor any in PyTorch's log. Other libraries' deprecations are theirs."""
    logged = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = logged.append
    loggers = [logging.getLogger(f"torch.{part}") for part in ("_dynamo", "_inductor", "fx")]
    for logger in loggers:
        logger.addHandler(handler)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="(?!fastact)")
        yield
    for logger in loggers:
        logger.removeHandler(handler)
    assert not [str(warning.message) for warning in caught]
    assert not [record.getMessage() for record in logged]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.slopes = torch.nn.Conv2d(3, 8, 3), torch.nn.Parameter(torch.rand(8))
        self.hidden, self.head = torch.nn.Linear(8, 16), torch.nn.Linear(8, 5)
        self.loss = fastact.torch.CrossEntropyLoss(label_smoothing=0.1)

    def forward(self, images, labels):
        h = fastact.prelu(
            self.conv(images.contiguous(memory_format=torch.channels_last)), self.slopes, axis=1
        )
        h = fastact.relu(h).flatten(2).mT
        h = fastact.softmax(h @ h.mT, scale=h.shape[-1] ** -0.5, causal=True) @ h
        wide = fastact.gelu(h @ self.hidden.weight.T, "tanh", bias=self.hidden.bias)
        h = fastact.swiglu(*wide.chunk(2, -1)) + fastact.glu(wide)
        logits = self.head(fastact.logsumexp(h, 1))
        binary = fastact.torch.binary_cross_entropy_with_logits(
            logits, logits.detach().sigmoid() / 2
        )
        return self.loss(logits, labels) + binary + fastact.softmax_cross_entropy(logits, labels)[0]


def batch(size):
    return torch.randn(size, 3, 5, 5), torch.randint(5, (size,))


def step(model, parameters, inputs):
    loss = model(*inputs)
    return loss, torch.autograd.grad(loss / 4, parameters)


@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_a_model_is_one_graph_for_any_batch_size(compiler, no_warnings):
    if compiler == "inductor" and not shutil.which("g++"):
        pytest.skip("Inductor needs a C++ compiler")
    model = Model()
    compiled = torch.compile(model, backend=compiler, fullgraph=True, dynamic=True)
    parameters = [*model.parameters()]
    for size in 6, 2, 9:
        inputs = batch(size)
        with torch._dynamo.config.patch(error_on_recompile=True):
            assert_close(step(compiled, parameters, inputs), step(model, parameters, inputs))


def test_a_compiled_model_under_autocast(no_warnings):
    model, inputs = Model(), batch(4)
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    results = []
    for each in compiled, model:
        with torch.autocast("cpu"):
            loss = each(*inputs)
        results.append((loss, torch.autograd.grad(loss, [*model.parameters()])))
    assert_close(*results, rtol=0.05, atol=0.01)


@pytest.mark.parametrize("module", sorted({function.module for function in FUNCTIONS}))
def test_every_function_compiles(module, no_warnings):
    """A module's functions share one graph, since each compilation takes a while."""
    cases, leaves = [], []
    for function in (function for function in FUNCTIONS if function.module == module):
        for call, tensors in [*calls(function, 2)][module == "activations" :]:
            if function.is_loss or function in BACKWARDS:
                leaves += [tensors[name].requires_grad_() for name in learnable(function, tensors)]
            public = getattr(fastact, function.name)
            cases.append((getattr(public, "__wrapped__", public), tensors | call.options))

    def all_of_them():
        results = [public(**arguments) for public, arguments in cases]
        return [result[0] if isinstance(result, tuple) else result for result in results]

    found = []
    for run in torch.compile(all_of_them, backend="aot_eager", fullgraph=True), all_of_them:
        results = run()
        total = sum(each.nan_to_num(0, 0, 0).sin().sum() for each in results)
        found.append((results, torch.autograd.grad(total, leaves)))
    assert_close(*found)


def test_a_public_function_compiles_by_itself(backend, no_warnings):
    x = torch.linspace(-2, 2, 5)
    assert_close(
        torch.compile(fastact.silu, backend="aot_eager", fullgraph=True)(x), fastact.silu(x)
    )


def test_numbers_that_change_between_calls():
    def function(x, heat):
        return fastact.softmax(x, temperature=heat, scale=1 / x.shape[0], bias=heat)

    compiled = torch.compile(function, backend="aot_eager", fullgraph=True)
    for size, heat in (2, 0.5), (3, 2.0), (3, 3.0), (4, torch.tensor(4.0)), (4, torch.tensor(5.0)):
        x = torch.randn(size, 3)
        assert_close(compiled(x, heat), function(x, heat))


def test_numpys_scalars():
    def function(x, scale):
        return fastact.softmax(x, scale=scale) + fastact.elu(x, 1 / np.sqrt(x.shape[-1]))

    x, compiled = torch.randn(2, 3), torch.compile(function, backend="aot_eager", fullgraph=True)
    for scale in np.float64(0.5), np.float64(2):
        assert_close(compiled(x, scale), function(x, scale))
    widening = torch.compile(lambda: fastact.relu(x, bias=scale), backend="aot_eager")
    assert_close(widening(), fastact.relu(x, bias=scale))


def test_out_and_plain_arrays_in_a_graph():
    def function(x):
        return fastact.relu(x, bias=bias, out=x) + fastact.relu(x, bias=[1.0, 1.0])

    bias, x = np.array([0, 1], np.float32), torch.tensor([-1.0, 2])
    assert torch.compile(function, backend="aot_eager", fullgraph=True)(x).tolist() == [1, 7]
    assert x.tolist() == [0, 3]


def test_what_no_graph_can_hold_runs_between_two(no_warnings):
    def function(x, alpha):
        return fastact.elu(2 * x, alpha) + 1, fastact.relu(array)

    array, compiled = np.array([-1.0, 1]), torch.compile(function, backend="aot_eager")
    for alpha in 2.0, 3.0:
        y, plain = compiled(torch.tensor([-99.0]), torch.tensor(alpha))
        assert (y.item(), type(plain), plain.tolist()) == (1 - alpha, np.ndarray, [0, 1])


def test_transforms_inside_a_graph():
    def loss(x, label):
        return fastact.softmax_cross_entropy(fastact.gelu(x), label)[0]

    per_sample, inputs = torch.vmap(torch.func.grad(loss)), (torch.randn(3, 4), torch.arange(3))
    compiled = torch.compile(per_sample, backend="aot_eager", fullgraph=True)
    assert_close(compiled(*inputs), per_sample(*inputs))


def test_a_bad_label_is_still_an_error():
    def loss(x, labels):
        return fastact.softmax_cross_entropy(x, labels)[0]

    with pytest.raises(ValueError, match="out of range for 3 classes"):
        torch.compile(loss, backend="aot_eager")(torch.ones(1, 3), torch.tensor([3]))


def exported(model, strict=False):
    size = torch.export.Dim("size")
    return torch.export.export(model, batch(4), dynamic_shapes=[{0: size}] * 2, strict=strict)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_model_still_trains(strict):
    model, inputs = Model(), batch(7)
    program = exported(deepcopy(model), strict).run_decompositions().module()
    own = [*map(program.get_parameter, dict(model.named_parameters()))]
    assert_close(step(program, own, inputs), step(model, [*model.parameters()], inputs))


@pytest.mark.parametrize("imports", ["fastact, torch", "torch, fastact"])
def test_an_exported_model_loads_in_a_new_process(imports, tmp_path):
    model, inputs = Model(), batch(7)
    torch.export.save(exported(model), tmp_path / "model.pt2")
    torch.save((inputs, model(*inputs).detach()), tmp_path / "case.pt")
    program = f"""if True:
        import {imports}
        inputs, expected = torch.load("case.pt")
        torch.testing.assert_close(torch.export.load("model.pt2").module()(*inputs), expected)
        first_call = torch.compile(lambda x: fastact.relu(x), backend="eager", fullgraph=True)
        assert first_call(-torch.ones(1)) == 0
    """
    subprocess.run([sys.executable, "-P", "-c", program], cwd=tmp_path, check=True)


def test_a_length_that_depends_on_data_exports():
    class Selecting(torch.nn.Module):
        def forward(self, x, labels):
            logits, labels = fastact.glu(fastact.gelu(x[labels > 0])), labels[labels > 0]
            return fastact.softmax(logits), fastact.softmax_cross_entropy(logits, labels)[0]

    inputs = torch.randn(4, 6), torch.tensor([0, 1, 2, 0])
    program = torch.export.export(Selecting(), (inputs[0], torch.ones(4, dtype=torch.long)))
    assert_close(program.module()(*inputs), Selecting()(*inputs))
