"""Draw the pictures of docs/gallery.md with the installed fastact. Needs Matplotlib."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

import fastact
from fastact.catalogue import ACTIVATIONS

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "gallery"
X = np.linspace(-4, 4, 1601)

# Where the defaults would hide a feature, or draw another function over again.
PARAMETERS = {
    "linear": {"slope": 0.5},
    "leaky_relu": {"negative_slope": 0.1},
    "threshold": {"threshold": 1},
    "celu": {"alpha": 2},
    "swish": {"beta": 3},
    "softcap": {"cap": 2},
}
PLACES = {"relu6": X + 3, "logit": 0.5 + X / 8.2, "log1mexp": X / 2 + 2.02}
PLACES["softplus_inverse"] = PLACES["log1mexp"]

Curves = tuple[str, NDArray, NDArray, NDArray]  # a caption, x, the value and the derivative


def curves() -> Iterator[tuple[str, Curves]]:
    for name in (activation.name for activation in ACTIVATIONS):
        x, parameters = PLACES.get(name, X), PARAMETERS.get(name, {})
        value = getattr(fastact, name)(x, **parameters)
        slope = getattr(fastact, f"{name}_backward")(1.0, x, **parameters)
        yield name, (", ".join(f"{k}={v}" for k, v in parameters.items()), x, value, slope)

    slope, _ = fastact.prelu_backward(1.0, X, 0.25)
    yield "prelu", ("weight=0.25", X, fastact.prelu(X, 0.25), slope)

    rows = np.column_stack([X, np.zeros_like(X)])
    for name in ("softmax", "log_softmax", "softmin", "sparsemax", "hardmax"):
        slope = getattr(fastact, f"{name}_backward")([1.0, 0.0], rows)
        yield name, ("", X, getattr(fastact, name)(rows)[:, 0], slope[:, 0])
    for name in ("logsumexp", "softmax_entropy"):
        slope = getattr(fastact, f"{name}_backward")(1.0, rows)
        yield name, ("", X, getattr(fastact, name)(rows), slope[:, 0])
    loss, slope = fastact.softmax_cross_entropy(rows, np.zeros(len(X), int), reduction="none")
    yield "softmax_cross_entropy", ("", X, loss, slope[:, 0])
    loss, slope = fastact.sigmoid_cross_entropy(X, np.ones_like(X), reduction="none")
    yield "sigmoid_cross_entropy", ("target=1", X, loss, slope)
    slope, _ = fastact.logaddexp_backward(1.0, X, 1.0)
    yield "logaddexp", ("b=1", X, fastact.logaddexp(X, 1.0), slope)
    above = X[X > 1.02]
    slope, _ = fastact.logdiffexp_backward(1.0, above, 1.0)
    yield "logdiffexp", ("b=1", above, fastact.logdiffexp(above, 1.0), slope)


def with_gaps(y: NDArray) -> NDArray:
    """No line joins the two sides of a jump."""
    steps = abs(np.diff(y, prepend=y[0]))
    jumps = (steps > 0.1) & (np.roll(steps, 1) < 0.01)  # a pole is steep all along
    return np.where(jumps, np.nan, y)


def draw(caption: str, x: NDArray, value: NDArray, slope: NDArray) -> Image.Image:
    figure = Figure(figsize=(2.6, 1.5), dpi=100)
    axes = figure.add_axes((0.13, 0.15, 0.83, 0.8))
    axes.axhline(0, color="0.8", linewidth=0.8)
    axes.axvline(0, color="0.8", linewidth=0.8)
    axes.plot(x, with_gaps(value), color="#0072b2", linewidth=2)
    axes.plot(x, with_gaps(slope), color="#d55e00", linewidth=1.3, linestyle="--")
    axes.text(0.02, 0.98, caption, transform=axes.transAxes, va="top", fontsize=7)

    low, high = np.min([value, slope]), min(np.max([value, slope]), 6)
    margin = 0.08 * (high - low)
    axes.set(xlim=(x[0], x[-1]), ylim=(low - margin, high + margin))
    axes.locator_params(nbins=5, integer=True)
    axes.tick_params(labelsize=8, length=2, color="0.6")
    axes.spines[:].set_visible(False)

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    return picture.quantize(64, Image.Quantize.MAXCOVERAGE)  # a palette keeps the file small


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, data in curves():
        draw(*data).save(FOLDER / f"{name}.png", optimize=True)
