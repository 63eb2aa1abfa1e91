"""A function's entry in the catalogue, as C data that the binder can read quickly."""

from fastact.catalogue import LOOP_INDEX, Axis, Extent, Kind, Role


cdef class Signature:
    def __init__(self, function):
        self.function = function
        self.soft = function.soft and Signature(function.soft)
        self.places = PlaceCache(function)
        for index, operand in enumerate(function.operands):
            self.operands[index] = rule_of(operand, function.kernel)
        self.at = positions_of(function)

        self.kernel = LOOP_INDEX[function.kernel]
        self.input_count, self.output_count = len(function.inputs), len(function.outputs)
        self.parameter_count = len(function.parameters)
        self.argument_count = len(function.arguments)
        self.is_loss = function.is_loss
        self.has_several_axes = function.axis is Axis.SEVERAL
        self.has_halves = function.axis is Axis.HALVES
        self.has_channels = function.axis is Axis.CHANNELS
        self.has_segments = function.axis is Axis.SEGMENTS
        self.keeps_axes = not (self.has_halves or self.is_loss) and all(
            [operand.extent is Extent.ENTRY or operand.or_scalar for operand in function.operands])
        self.may_be_contiguous = (
            not function.kernel.rowwise and function.axis is Axis.NONE and self.output_count == 1)


cdef OperandRule rule_of(operand, kernel):
    slots = [kernel.slots.get(name, ABSENT) for name in operand.halves or [operand.name]]
    return OperandRule(
        slot=slots[0],
        second_slot=slots[1] if operand.halves else ABSENT,
        is_optional=operand.optional,
        is_per_row=operand.extent is Extent.ROW,
        is_mask=operand.kind is Kind.MASK,
        is_index=operand.kind is Kind.INDEX,
        is_wide=operand.kind is Kind.WIDE,
        is_target=operand.role is Role.TARGET,
        floats_only=operand.floats_only,
        is_distribution=operand.distribution,
        orders_results=operand.orders_results,
    )


cdef Positions positions_of(function):
    # A parameter that may be an array stands twice: first among the inputs, last as the scalar.
    inputs = {operand.name: index for index, operand in enumerate(function.inputs)}
    last = {name: index for index, name in enumerate(function.arguments)}
    either = next(iter(function.scalars_or_arrays), None)
    return Positions(
        x=inputs[function.principal],
        axis=last.get("axis", ABSENT),
        causal=last.get("causal", ABSENT),
        keepdims=last.get("keepdims", ABSENT),
        reduction=last.get("reduction", ABSENT),
        ignore_index=last.get("ignore_index", ABSENT),
        out=last["out"],
        ids=last.get("segment_ids", ABSENT),
        offsets=last.get("offsets", ABSENT),
        num_segments=last.get("num_segments", ABSENT),
        array_parameter=inputs.get(either, ABSENT),
        scalar_parameter=last.get(either, ABSENT),
    )
