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
        found[p.name] = f"float{default}", f"{p.doc} Must be {p.domain.text}.".strip()
    for option in function.options:
        found[option.name] = (
            f"{option.annotation} = {option.default!r}".replace("'", '"'),
            option.doc,
        )
    found["approximate"] = 'str | bool = "none"', '"tanh" or True selects the tanh form of gelu.'
    found["*"] = "", ""
    found["out"] = (
        "ArrayLike | None = None",
        "Receives the result, and is returned. It may be an input.",
    )
    if function.is_loss:
        found["out"] = found["out"][0], f"Receives {function.outputs[1].name}. It may be an input."
    elif len(function.outputs) > 1:
        found["out"] = "OutPair | None = None", "Receives the results. Either entry may be None."

    arrays = [operand.name for operand in function.inputs if not operand.optional]
    positional = [*arrays, *function.positional, *["approximate"] * bool(function.approximated)]
    parameters = [parameter.name for parameter in function.parameters]
    biases = [operand.name for operand in function.inputs if operand.role is Role.BIAS]
    others = [name for name in (*parameters, *function.arguments) if name not in biases]
    return {name: found[name] for name in (*positional, "*", *others, *biases)}


def _wrapped(text: str, indent: int) -> str:
    margin = " " * indent
    return textwrap.fill(text, 100, initial_indent=margin, subsequent_indent=margin)


def definition(function: Function) -> str:
    arguments = _arguments(function)
    name, handed_on = function.name, ", ".join(function.arguments)
    lines = [f"def {name}("]
    lines += [f"    {a}: {kind}," if kind else f"    {a}," for a, (kind, _) in arguments.items()]
    lines += [f") -> {'Pair' if len(function.outputs) > 1 else 'Array'}:"]
    lines += [_wrapped(part, 4) + "\n" for part in f'"""{function.doc}'.split("\n\n")]
    lines += ["    Parameters", "    ----------"]
    lines += [f"    {a}\n{_wrapped(doc, 8)}" for a, (_, doc) in arguments.items() if doc]
    if f"{name}_backward" in FUNCTION:
        lines += ["", "    See Also", "    --------", f"    {name}_backward"]
    lines += ['    """']
    if function.approximated:
        lines += [
            f'    if approximate != "none" and wants_tanh("{name}", approximate):',
            f"        return _approximate_{name}({handed_on})",
        ]
    call = f"    return _{name}({handed_on})"
    lines += [call if len(call) <= 100 else f"    return _{name}(\n        {handed_on}\n    )"]
    return "\n".join(lines)
