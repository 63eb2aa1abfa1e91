"""Arrays on a CUDA device stay there: fastact.jit.cuda runs the elementwise kernels on them."""

from importlib.util import find_spec

from fastact import numba_side
from fastact.api.call import Call, Proceed, Results
from fastact.api.dtypes import FLOAT32, FLOAT64
from fastact.api.geometry import lay_out
from fastact.api.scalars import parameter_values
from fastact.catalogue import Role


def run(call: Call, proceed: Proceed) -> Results:
    function = call.function
    if function.kernel.rowwise or function.own_operands:
        raise NotImplementedError(
            f"{call.name}: only elementwise functions run on CUDA arrays;"
            " copy the arrays to the host first"
        )
    if not find_spec("numba"):
        raise ImportError(f"{call.name}: CUDA arrays need fastact's `cuda` extra")
    cuda = numba_side.load("fastact.jit.cuda")
    sources = {key: cuda.describe(f"{call.name}: {key}", a) for key, a in call.arrays.items()}
    arrays = {key: source for key, source in sources.items() if not isinstance(source, float)}
    deciding = [o.name for o in function.inputs if o.role in (Role.PRINCIPAL, Role.PEER)]
    leaders = [arrays[key] for key in (function.principal, *deciding) if key in arrays]
    if not leaders:
        raise TypeError(
            f"{call.name}: {function.principal} must be on the device, like the other arrays"
        )

    shapes = {key: arrays[key].shape if key in arrays else () for key in sources}
    geometry = lay_out(function, shapes, call.options)
    sources |= {
        key: array.spread(geometry.arrays[key], geometry.ndim) for key, array in arrays.items()
    }
    codes = {array.code for array in arrays.values()}
    code = codes.pop() if len(codes) == 1 else "d" if "d" in codes else "f"
    parameters = parameter_values(function, call.options, FLOAT64 if code == "d" else FLOAT32)
    results: Results = cuda.run(
        call.name, function.kernel, code, geometry.shape, leaders[0], sources, call.out, parameters
    )
    return results
