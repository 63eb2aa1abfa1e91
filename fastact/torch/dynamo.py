"""Imported when `torch.compile`'s tracer is, since importing that takes seconds."""

import torch

from fastact.torch.routes import compute, compute_cross_entropy

torch.compiler.allow_in_graph([compute, compute_cross_entropy])
