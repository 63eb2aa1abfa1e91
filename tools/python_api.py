"""The text of each public function that follows from the catalogue. It hands its arguments on."""

import textwrap

from catalogue import FUNCTION, Function, Role


def _arguments(function: Function) -> dict[str, tuple[str, str]]:
    """Each argument's annotation, default and description. A "*" ends the positional ones."""
    found = {
        operand.name: ("ArrayLike | None = None" if operand.optional else "ArrayLike", operand.doc)
        for operand in function.inputs
    }
    for p in function.parameters:
        default = "" if p.default is None else f" = {'1 / 6' if p.default == 1 / 6 else p.default}"
        kind, as_array = "float", ""
        if p.name in function.scalars_or_arrays:
            kind, as_array = "ArrayLike" + " | None" * function.is_loss, found[p.name][1]
        found[p.name] = kind + default, f"{p.doc} Must be {p.domain.text}. {as_array}".strip()
    for option in function.options:
        found[option.name] = (
            f"{option.annotation} = {option.default!r}".replace("'", '"'),
            option.doc,
        )
    found["approximate"] = 'str | bool = "none"', '"tanh" or True selects the tanh form of gelu.'
    found["return_sign"] = "bool = False", "Give the logarithm of the sum's size, and its sign."
    found["*"] = "", ""
    found["out"] = (
        "ArrayLike | None = None",
        "Receives the result, and is returned. It may be an input.",
    )
    if function.is_loss:
        found["out"] = found["out"][0], f"Receives {function.outputs[1].name}. It may be an input."
    elif function.signed:
        found["out"] = "ArrayLike | OutPair | None = None", "Receives the result, or both."
    elif len(function.outputs) > 1:
        found["out"] = "OutPair | None = None", "Receives the results. Either entry may be None."

    arrays = [operand.name for operand in function.inputs if not operand.optional]
    positional = [*arrays, *function.positional, *["approximate"] * bool(function.approximated)]
    parameters = [parameter.name for parameter in function.parameters]
    biases = [operand.name for operand in function.inputs if operand.role is Role.BIAS]
    others = [name for name in (*parameters, *function.arguments) if name not in biases]
    others[-1:-1] = ["return_sign"] * bool(function.signed)
    return {name: found[name] for name in (*positional, "*", *others, *biases)}


def _returning(way: str, function: Function, indent: int, after: str = "", **values: str) -> str:
    """The statement that hands the arguments on, as ruff would lay it out."""
    arguments = [values.get(name, name) for name in function.arguments]
    for name in function.scalars_or_arrays:
        arguments[function.arguments.index(name)] = "None"
    margin, joined = " " * indent, ", ".join(arguments)
    if len(line := f"{margin}return {way}({joined}){after}") <= 100:
        return line
    if len(f"{margin}    {joined}") > 100:
        joined = f",\n{margin}    ".join(arguments) + ","
    return f"{margin}return {way}(\n{margin}    {joined}\n{margin}){after}"


def _wrapped(text: str, indent: int) -> str:
    margin = " " * indent
    return textwrap.fill(text, 100, initial_indent=margin, subsequent_indent=margin)


def definition(function: Function) -> str:
    arguments = _arguments(function)
    name = function.name
    result = "Pair" if len(function.outputs) > 1 else "Array"
    result = "Any" if function.signed else "tuple[Array, Any]" if function.alone else result
    lines = [f"def {name}("]
    lines += [f"    {a}: {kind}," if kind else f"    {a}," for a, (kind, _) in arguments.items()]
    lines += [f") -> {result}:"]
    lines += [_wrapped(part, 4) + "\n" for part in f'"""{function.doc}'.split("\n\n")]
    lines += ["    Parameters", "    ----------"]
    lines += [f"    {a}\n{_wrapped(doc, 8)}" for a, (_, doc) in arguments.items() if doc]
    if f"{name}_backward" in FUNCTION:
        lines += ["", "    See Also", "    --------", f"    {name}_backward"]
    lines += ['    """']
    if function.approximated:
        lines += [
            f'    if approximate != "none" and wants_tanh("{name}", approximate):',
            _returning(f"_approximated_{name}", function, 8),
        ]
    if function.signed:
        lines += [
            f'    if return_sign is not False and flag("{name}", "return_sign", return_sign):',
            _returning(f"_signed_{name}", function, 8),
        ]
    if function.alone:
        lines += [
            "    if grad is None:",
            _returning(f"_alone_{name}", function, 8, ", None", grad="1.0"),
        ]
    return "\n".join([*lines, _returning(f"_{name}", function, 4)])
