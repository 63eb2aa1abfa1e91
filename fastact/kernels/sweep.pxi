# The one loop behind every elementwise kernel. Storage type, bias and streaming are decided at run
# time: scalar branches are free beside the vector work, and each formula is compiled only once.

ctypedef (vec, vec) (*Formula)(vec a, vec b, vec c, vec p, vec q) noexcept


cdef inline void sweep(const Span* given, Formula formula, int inputs, int biased,
                       int outputs) noexcept:
    """`biased` is the input that takes the bias, if there is one."""
    cdef Span span = given[0]  # a copy that no store can alias
    cdef Storage storage = NATIVE if DOUBLE else span.storage
    cdef size_t size = item_bytes(storage), offset
    cdef vec p = span.parameters[0], q = span.parameters[1]
    cdef vec a, b = 0.0, c = 0.0, first, second
    while True:
        offset = 0
        while offset < span.columns * size:
            a = load(span.data[INPUT_0] + offset, storage)
            if inputs > 1:
                b = load(span.data[INPUT_1] + offset, storage)
            if inputs > 2:
                c = load(span.data[INPUT_2] + offset, storage)
            if biased == 0 and span.data[BIAS]:
                a = a + load(span.data[BIAS] + offset, storage)
            if biased == 1 and span.data[BIAS]:
                b = b + load(span.data[BIAS] + offset, storage)
            first, second = formula(a, b, c, p, q)
            store(span.data[OUTPUT_0] + offset, storage, first, span.streaming)
            if outputs > 1:
                store(span.data[OUTPUT_1] + offset, storage, second, span.streaming)
            offset += LANES * size
        span.rows -= 1
        if span.rows == 0:
            break
        span.data[INPUT_0] += span.next[INPUT_0]
        span.data[INPUT_1] += span.next[INPUT_1]
        span.data[INPUT_2] += span.next[INPUT_2]
        span.data[BIAS] += span.next[BIAS]
        span.data[OUTPUT_0] += span.next[OUTPUT_0]
        span.data[OUTPUT_1] += span.next[OUTPUT_1]
    if span.streaming:
        end_streaming()
