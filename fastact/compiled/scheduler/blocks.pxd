# Finding a plan's blocks in memory, and moving their scattered operands through buffers.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.copying cimport *
from fastact.compiled.scheduler.row_plan cimport *

cdef enum:
    NEAR_STEPS = 64  # beyond this, what the next block needs would not last in the nearest cache
    FAR_BYTES = 4 << 20  # of an operand. From there on, it is seldom waiting in a cache
    SHORT_LINE_BYTES = 1024


# Blocks of one shape, each the same distance from the one before.
ctypedef struct Run:
    char* data[MAX_OPERANDS]  # of the next
    size_t blocks, groups, count


cdef inline void find_run(Run* run, const RowPlan* plan, size_t index) noexcept:
    """The one that starts with this block."""
    cdef const Axis* line = &plan.outer.axis[0]
    cdef const Axis* lines = &plan.outer.axis[1]
    cdef size_t place = index % plan.blocks_per_line, rest = index // plan.blocks_per_line
    cdef size_t first_row, rows = line.length, bundles, bundle, groups_left
    for k in range(MAX_OPERANDS):
        run.data[k] = plan.in_memory.job.operands[k].data
    if plan.spans_lines:
        bundles = divide_up(lines.length, plan.groups)
        bundle = rest % bundles
        if plan.goes_down_lines:
            bundle, place = index % bundles, index // bundles % plan.blocks_per_line
        first_row, groups_left = place * plan.height, lines.length - bundle * plan.groups
        advance(run.data, lines, bundle * plan.groups)
        seek(run.data, &plan.outer, 2, rest // bundles)
    else:
        seek(run.data, &plan.outer, 1, rest)
        if plan.head and place == 0:
            rows = plan.head
        elif plan.head:
            advance(run.data, line, plan.head)
            rows, place = rows - plan.head, place - 1
        first_row = min(place * plan.groups, rows // plan.height) * plan.height
        groups_left = max((rows - first_row) // plan.height, 1)
    advance(run.data, line, first_row)
    run.groups, run.count = min(plan.groups, groups_left), min(plan.height, rows - first_row)
    run.blocks = groups_left // run.groups if plan.goes_down_lines or not plan.spans_lines else 1


cdef inline void take_block(Block* block, Run* run, const RowPlan* plan, size_t index) noexcept:
    """All of it but its room. `run.blocks` must be 0 unless `index` follows the last one taken."""
    if run.blocks == 0:
        find_run(run, plan, index)
    run.blocks -= 1
    for k in range(MAX_OPERANDS):
        block.data[k] = run.data[k]
        run.data[k] += plan.next_block[k]
    block.groups, block.count, block.length = run.groups, run.count, plan.length


cdef inline size_t visible_length(const Block* block, const RowPlan* plan) noexcept:
    """How far causal rows need to be computed. Few lengths occur, so that passes can overlap."""
    cdef const Layout* layout = &plan.in_memory
    cdef ptrdiff_t band = max(plan.length // 4 & -64, 64)
    cdef ptrdiff_t visible = (<ptrdiff_t>block.data[<int>VISIBLE_SLOT] - VISIBLE_ORIGIN
                              + (block.count - 1) * layout.next[<int>VISIBLE_SLOT]
                              + (block.groups - 1) * layout.next_group[<int>VISIBLE_SLOT])
    return min(divide_up(max(visible, 1), band) * band, plan.length)


cdef inline void fill_hidden(const Block* block, const RowPlan* plan) noexcept:
    """Write the rest of each row: what a masked entry gets, as it lies in memory."""
    cdef const Layout* layout = &plan.in_memory
    cdef int out = plan.kernel.first_output
    cdef Grid rest = Grid(block.data[out] + block.length * plan.sizes[out], plan.sizes[out],
                          layout.next[out])
    cdef Grid value = Grid(<char*>&MINUS_INFINITY[<int>layout.job.storage], 0, 0)
    cdef size_t columns = plan.length - block.length, row
    for _ in range(block.groups):
        if plan.kernel.gives_logarithms:
            copy_grid(rest, value, block.count, columns, rest.along)
        else:
            for row in range(block.count):
                memset(cell(rest, row, 0), 0, columns * rest.along)
        rest.data += layout.next_group[out]


cdef inline ptrdiff_t distance_to_fetch(const RowPlan* plan, int slot) noexcept:
    """From a step whose lanes lie across the rows, to what a later step will need."""
    cdef const Axis* lines = &plan.outer.axis[1]
    cdef bint is_far = operand_size(plan) >= FAR_BYTES or is_aliased(plan)
    if plan.pieces > 1 and plan.folds == 1 or plan.length > NEAR_STEPS and not is_far:
        return plan.in_buffers.along[slot] * <ptrdiff_t>min(plan.length, 16)
    if not is_far:
        return plan.next_block[slot]
    # A line's first block follows no other, and on a short line it is much of the work.
    if (lines.length > 1 and not plan.spans_lines
            and plan.outer.axis[0].length * plan.real_bytes <= SHORT_LINE_BYTES):
        return lines.strides[slot]
    # The next block may begin in a cache line that this one brings in, and need the one after.
    return plan.next_block[slot] + LINE - 1


cdef inline void open_block(Block* block, const RowPlan* plan, char* records) noexcept:
    """What stays the same from one block to the next."""
    block.layout, block.first_position, block.records = &plan.in_buffers, 0, records
    for k in range(MAX_OPERANDS):
        block.onward[k] = distance_to_fetch(plan, k)


cdef inline size_t whole_lines(size_t size) noexcept:
    return size + LINE - 1 & -LINE


cdef inline size_t buffer_bytes(const RowPlan* plan, int slot) noexcept:
    return whole_lines(plan.groups * plan.height * plan.length * plan.sizes[slot])


cdef inline size_t all_buffer_bytes(const RowPlan* plan) noexcept:
    cdef size_t total = 0
    for k in range(plan.kernel.operand_count):
        total += buffer_bytes(plan, k) if plan.scattered >> k & 1 else 0
    return total


cdef inline size_t kept_bytes(const RowPlan* plan) noexcept:
    """Of one value, for each step of a block."""
    cdef size_t length = plan.length
    if not plan.in_memory.across:
        length = length + plan.lanes - 1 & -plan.lanes
    return whole_lines(plan.groups * plan.height * length * plan.real_bytes)


cdef inline void copy_block(const Block* block, int k, char* to, const Layout* to_layout,
                            char* source, const Layout* source_layout) noexcept:
    """Groups, rows and entries are three axes. Where two of them merge, one copy does."""
    cdef Grid a = Grid(to, to_layout.along[k], to_layout.next[k])
    cdef Grid b = Grid(source, source_layout.along[k], source_layout.next[k])
    cdef ptrdiff_t a_outer = to_layout.next_group[k], b_outer = source_layout.next_group[k]
    cdef ptrdiff_t rows = block.count, columns = block.length
    cdef ptrdiff_t outer = block.groups if a_outer else 1
    cdef Storage a_type = to_layout.storages[k], b_type = source_layout.storages[k]
    if outer > 1 and (a_outer == <ptrdiff_t>stored_bytes(a_type)
                      or b_outer == <ptrdiff_t>stored_bytes(b_type)):
        # The groups make the better columns.
        a.along, a_outer, b.along, b_outer = a_outer, a.along, b_outer, b.along
        columns, outer = outer, columns
    if a_outer == rows * a.next and b_outer == rows * b.next:
        rows, outer = rows * outer, 1
    elif a_outer == columns * a.along and b_outer == columns * b.along:
        columns, outer = columns * outer, 1
    for _ in range(outer):
        move_grid(a, a_type, b, b_type, rows, columns)
        a.data += a_outer
        b.data += b_outer


cdef inline void enter_buffers(Block* block, const RowPlan* plan, char* buffers, char** homes,
                               unsigned wanted) noexcept:
    """Point the block at them, with the `wanted` inputs copied. `homes` gets where it pointed."""
    for k in range(plan.kernel.operand_count):
        if plan.scattered >> k & 1:
            homes[k], block.data[k] = block.data[k], buffers
            buffers += buffer_bytes(plan, k)
            block.onward[k] = homes[k] - block.data[k]
            if k < plan.kernel.first_output and wanted >> k & 1:
                block.onward[k] += plan.next_block[k]
                copy_block(block, k, block.data[k], &plan.in_buffers, homes[k], &plan.in_memory)


cdef inline void leave_buffers(const Block* block, const RowPlan* plan, char** homes,
                               unsigned written) noexcept:
    for k in range(plan.kernel.first_output, plan.kernel.operand_count):
        if (plan.scattered & written) >> k & 1:
            copy_block(block, k, homes[k], &plan.in_memory, block.data[k], &plan.in_buffers)


cdef inline bint is_worth_keeping(const RowPlan* plan, const Kept* kept) noexcept:
    """What the first pass hands on is plain input, unless it was masked, converted or strided."""
    cdef bint is_strided = plan.in_memory.across and not plan.scattered and (
        not is_in_pieces(plan) or is_aliased(plan))
    return (kept.first_pass > 0 or is_strided or plan.in_memory.extras != 0
            or item_bytes(plan.in_memory.job.storage) != plan.real_bytes)


cdef inline void run_stage(const Block* block, int number) noexcept:
    cdef Stage stage = block.layout.algorithm.stages[number]
    if stage:
        stage(block)
