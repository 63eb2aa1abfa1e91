# Elementwise jobs with operands that the loops cannot take as they lie. The job is cut into tiles,
# which are boxes of any number of axes. Each tile of such an operand is staged in a buffer.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport SIZE_MAX
from libc.string cimport memcpy

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport end_streaming
from fastact.compiled.scheduler.axes cimport Axis, advance, magnitude
from fastact.compiled.scheduler.copying cimport LINE, move_grid, next_line
from fastact.compiled.scheduler.fetching cimport *
from fastact.compiled.scheduler.panels cimport PAGE, Plan, run_columns

cdef enum:
    ROOM_BYTES = 16384  # for all buffers. A thread may have only 64 KiB of stack
    # Copies and the loop take turns. The CPU keeps fetching for one only through a brief turn.
    BRIEF_BYTES = 4096
    ROW_COST = 64  # elements that can be staged in the time that a loop takes to start a row
    SHORT_ROW = 512  # elements. Such rows are joined if that stages only what every tile repeats
    MANY_TILES = 16384  # elements, from which a tile that repeats is used several times
    SMALL_GRID = 64  # elements, which take less time to copy than a copy takes to start


# An axis of the copy between an operand and its buffer. It may be several of the tile's, merged.
ctypedef struct CopyAxis:
    int outermost  # of those, which alone can be cut short
    size_t inside  # the elements of the others
    ptrdiff_t own, buffered  # strides


ctypedef struct Copy:
    int count
    CopyAxis[TILE_AXES] axis  # the first two make a grid


ctypedef struct Tiling:
    const Plan* plan
    unsigned staged  # a bit for each operand that has a buffer
    int row_axes  # the first axes, which the loop takes as one row
    size_t count, bytes  # the number of tiles, and the size of a buffer
    size_t[MAX_DIMS + 2] extents  # of a tile, along each axis of the plan
    int rank
    int[TILE_AXES] spanned  # the axes along which that is more than 1. The row's come first
    Axis[TILE_AXES] axis  # those, with the strides that the loop meets
    Copy[MAX_OPERANDS] copies
    unsigned fetched  # a bit for each operand whose next tile is asked for in advance
    Footprint[MAX_OPERANDS] footprints


cdef inline size_t count_bits(unsigned bits) noexcept:
    cdef size_t count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


cdef inline bint broadcasts(const Plan* plan, int k) noexcept:
    for a in range(plan.axes.count):
        if plan.axes.axis[a].strides[k] == 0 and plan.axes.axis[a].length > 1:
            return True
    return False


cdef inline int commonest_order(const Plan* plan) noexcept:
    """An operand whose innermost axis most others share, so that the fewest are transposed."""
    cdef int[MAX_OPERANDS] innermost
    cdef int best = plan.kernel.leader, most = 0, votes
    for k in range(plan.kernel.operand_count):
        innermost[k] = 0 if plan.data[k] and not broadcasts(plan, k) else -1
        for a in range(1, plan.axes.count if innermost[k] == 0 else 0):
            if 0 < magnitude(plan.axes.axis[a].strides[k]) < magnitude(
                    plan.axes.axis[innermost[k]].strides[k]):
                innermost[k] = a
        most += innermost[k] == 0
    for k in range(plan.kernel.operand_count):
        votes = 0
        for other in range(plan.kernel.operand_count):
            votes += innermost[other] == innermost[k] > 0
        if votes > most:
            best, most = k, votes
    return best


cdef inline unsigned broken_by(const Plan* plan, int a, size_t width) noexcept:
    """The operands in which this axis does not continue a contiguous row of that width."""
    cdef unsigned found = 0
    for k in range(plan.kernel.operand_count):
        if plan.data[k] and plan.axes.axis[a].strides[k] != <ptrdiff_t>(width * plan.size):
            found |= 1 << k
    return found


cdef inline void choose_staged(Tiling* tiling, const Plan* plan) noexcept:
    """What is strided or of another type; and, so as to join short rows, what separates them."""
    cdef size_t width = plan.axes.axis[0].length
    cdef unsigned staged = broken_by(plan, 0, 1), repeated = 0
    cdef int a = 1
    for k in range(plan.kernel.operand_count):
        staged |= (plan.data[k] != NULL and plan.storages[k] != plan.storage) << k
        repeated |= (plan.axes.axis[1].strides[k] == 0 and plan.axes.size > MANY_TILES) << k
    while a < plan.axes.count and plan.axes.axis[a].length > 1 and width < SHORT_ROW:
        if width * count_bits(broken_by(plan, a, width) & ~staged & ~repeated) >= ROW_COST:
            break
        staged |= broken_by(plan, a, width)
        width *= plan.axes.axis[a].length
        a += 1
    tiling.plan, tiling.staged, tiling.row_axes = plan, staged, a


cdef inline void choose_extents(Tiling* tiling, size_t capacity, bint from_memory) noexcept:
    """A tile doubles along the axis where it spans the fewest bytes of some operand.

    If all operands have one order, it is therefore a stretch of memory. If they are each other's
    transposes, it is a square, which uses whole cache lines of each.
    """
    cdef const Plan* plan = tiling.plan
    cdef size_t[MAX_DIMS + 2] spans
    cdef size_t volume = 1, grown
    cdef int best
    cdef bint transposes = False
    for a in range(plan.axes.count):
        tiling.extents[a] = plan.axes.axis[a].length if plan.axes.size <= capacity else 1
        spans[a] = SIZE_MAX
    if plan.axes.size <= capacity:
        return
    for k in range(plan.kernel.operand_count):
        if plan.data[k] and not broadcasts(plan, k):
            for a in range(plan.axes.count):
                spans[a] = min(spans[a], <size_t>magnitude(plan.axes.axis[a].strides[k]))
    for a in range(1, plan.axes.count):
        transposes |= 0 < spans[a] <= spans[0]
    if from_memory and not transposes:
        capacity = min(capacity, BRIEF_BYTES // plan.size)
    while True:
        best = -1
        for a in range(plan.axes.count):
            if tiling.extents[a] < plan.axes.axis[a].length and (
                    best < 0 or spans[a] < spans[best]):
                best = a
        grown = min(2 * tiling.extents[best], plan.axes.axis[best].length)
        volume = volume // tiling.extents[best] * grown
        if volume > capacity:
            return
        tiling.extents[best] = grown
        spans[best] *= 2


cdef inline bint is_whole(const Tiling* tiling, int a) noexcept:
    return tiling.extents[a] == tiling.plan.axes.axis[a].length


cdef inline void describe_tile(Tiling* tiling) noexcept:
    """Buffers are dense, in the order of the plan's axes."""
    cdef const Plan* plan = tiling.plan
    cdef Axis* axis
    tiling.rank, tiling.count, tiling.bytes = 0, 1, plan.size
    for a in range(plan.axes.count):
        if not is_whole(tiling, a):
            tiling.count *= (plan.axes.axis[a].length - 1) // tiling.extents[a] + 1
            tiling.row_axes = min(tiling.row_axes, a + 1)
        if tiling.extents[a] == 1 and a > max(tiling.row_axes, 1):
            continue
        axis = &tiling.axis[tiling.rank]
        axis.length = tiling.extents[a]
        for k in range(MAX_OPERANDS):
            axis.strides[k] = (<ptrdiff_t>tiling.bytes if tiling.staged >> k & 1
                               else plan.axes.axis[a].strides[k])
        tiling.spanned[tiling.rank] = a
        tiling.rank += 1
        tiling.bytes *= axis.length
    tiling.bytes = (tiling.bytes + LINE - 1) & -<size_t>LINE


cdef inline size_t length_of(const CopyAxis* axis, const size_t* lengths) noexcept:
    return axis.inside * lengths[axis.outermost]


cdef inline bint is_nearer(const CopyAxis* a, const CopyAxis* b) noexcept:
    return a.own != 0 and (b.own == 0 or magnitude(a.own) < magnitude(b.own))


cdef inline void choose_grid(Copy* copy, const size_t* extents) noexcept:
    """It has the contiguous axes of the buffer and of the operand, unless that makes it too small.

    It then has the longest that stay within a page, since others would crowd one set of the cache.
    """
    cdef CopyAxis* axis = copy.axis
    cdef int shorter
    for last in range(copy.count - 1, 1, -1):
        for i in range(1, last):
            if is_nearer(&axis[i + 1], &axis[i]):
                axis[i], axis[i + 1] = axis[i + 1], axis[i]
    for i in range(2, copy.count):
        if length_of(&axis[0], extents) * length_of(&axis[1], extents) >= SMALL_GRID:
            return
        shorter = (length_of(&axis[1], extents) < length_of(&axis[0], extents))
        if magnitude(axis[i].own) < PAGE and (
                length_of(&axis[i], extents) > length_of(&axis[shorter], extents)):
            axis[i], axis[shorter] = axis[shorter], axis[i]


cdef inline void describe_copy(Copy* copy, const Tiling* tiling, int k) noexcept:
    cdef CopyAxis* last = NULL
    cdef ptrdiff_t own, length
    cdef int a
    copy.count = 0
    for place in range(tiling.rank):
        a = tiling.spanned[place]
        own = tiling.plan.axes.axis[a].strides[k]
        length = length_of(last, tiling.extents) if last else 0
        if last and is_whole(tiling, last.outermost) and own == last.own * length:
            last.outermost, last.inside = a, length
            continue
        last = &copy.axis[copy.count]
        last[0] = CopyAxis(a, 1, own, tiling.axis[place].strides[k])
        copy.count += 1
    if copy.count > 2:
        choose_grid(copy, tiling.extents)


cdef inline unsigned choose_fetched(Tiling* tiling) noexcept:
    """None if each operand's tile is one run, which the CPU's own prefetch serves better."""
    cdef const Plan* plan = tiling.plan
    cdef Footprint* footprint
    cdef unsigned fetched = 0
    cdef bint is_scattered = False
    for k in range(plan.kernel.first_output if plan.streaming else plan.kernel.operand_count):
        if not plan.data[k] or broadcasts(plan, k):
            continue
        footprint = &tiling.footprints[k]
        open_footprint(footprint, stored_bytes(plan.storages[k]))
        for a in tiling.spanned[:tiling.rank]:
            add_axis(footprint, tiling.extents[a], plan.axes.axis[a].strides[k])
        join_runs(footprint)
        fetched |= 1 << k
        is_scattered |= footprint.rank > 0
    return fetched if is_scattered else 0


cdef inline void cut_into_tiles(Tiling* tiling, bint from_memory) noexcept:
    cdef const Plan* plan = tiling.plan
    cdef size_t share = ROOM_BYTES // count_bits(tiling.staged) & -<size_t>LINE
    choose_extents(tiling, share // plan.size, from_memory)
    describe_tile(tiling)
    for k in range(plan.kernel.operand_count):
        if tiling.staged >> k & 1:
            describe_copy(&tiling.copies[k], tiling, k)
    tiling.fetched = choose_fetched(tiling) if from_memory else 0


cdef inline void move_tile(const Tiling* tiling, int k, char* own, char* buffer,
                           const size_t* lengths, int rank) noexcept:
    """An input goes to its buffer, and an output comes from there."""
    cdef const Plan* plan = tiling.plan
    cdef const CopyAxis* axis = &tiling.copies[k].axis[0]
    if rank > 2:
        axis += rank - 1
        for _ in range(length_of(axis, lengths)):
            move_tile(tiling, k, own, buffer, lengths, rank - 1)
            own += axis.own
            buffer += axis.buffered
        return
    cdef Grid far = Grid(own, axis[0].own, axis[rank - 1].own)
    cdef Grid near = Grid(buffer, axis[0].buffered, axis[rank - 1].buffered)
    cdef size_t rows = length_of(&axis[1], lengths) if rank > 1 else 1
    if k < plan.kernel.first_output:
        move_grid(near, plan.storage, far, plan.storages[k], rows, length_of(axis, lengths))
    else:
        move_grid(far, plan.storages[k], near, plan.storage, rows, length_of(axis, lengths))


cdef inline void compute_tile(const Tiling* tiling, Pointers start,
                              const size_t* lengths) noexcept:
    """The loop takes a panel: the row's axes, and the next."""
    cdef int across = min(tiling.row_axes, tiling.rank - 1)
    cdef size_t rows = lengths[across] if across == tiling.row_axes else 1
    cdef size_t columns = 1, panels = 1, rest
    cdef char* data[MAX_OPERANDS]
    for a in range(tiling.row_axes):
        columns *= lengths[a]
    for place in range(across + 1, tiling.rank):
        panels *= lengths[tiling.spanned[place]]
    for panel in range(panels):
        memcpy(data, start, sizeof(data))
        rest = panel
        for place in range(across + 1, tiling.rank):
            advance(data, &tiling.axis[place], rest % lengths[tiling.spanned[place]])
            rest //= lengths[tiling.spanned[place]]
        run_columns(tiling.plan, data, tiling.axis[across].strides, rows, columns)


cdef inline bint find_tile(const Tiling* tiling, size_t number, char** data,
                           size_t* lengths) noexcept:
    """Whether it has its full size."""
    cdef const Axis* axis
    cdef size_t extent, count, start
    cdef bint is_full = True
    memcpy(data, tiling.plan.data, sizeof(tiling.plan.data))
    for a in range(tiling.plan.axes.count):
        axis = &tiling.plan.axes.axis[a]
        lengths[a] = extent = tiling.extents[a]
        if extent < axis.length:
            count = (axis.length - 1) // extent + 1
            start, number = number % count * extent, number // count
            advance(data, axis, start)
            lengths[a] = min(extent, axis.length - start)
            is_full &= lengths[a] == extent
    return is_full


cdef inline void fetch_tile(const Tiling* tiling, size_t number) noexcept:
    cdef char* own[MAX_OPERANDS]
    cdef size_t[MAX_DIMS + 2] lengths
    find_tile(tiling, number, own, lengths)
    for k in range(tiling.plan.kernel.operand_count):
        if tiling.fetched >> k & 1:
            fetch(&tiling.footprints[k], own[k])


cdef inline void run_tiles(void* context, size_t first, size_t last) noexcept:
    cdef const Tiling* tiling = <const Tiling*>context
    cdef const Kernel* kernel = tiling.plan.kernel
    cdef char[ROOM_BYTES + LINE] room
    cdef char* free = next_line(room)
    cdef char* own[MAX_OPERANDS]
    cdef char* data[MAX_OPERANDS]  # as the loop gets them
    cdef char* held[MAX_OPERANDS]  # the tile that a buffer has already, which a bias may repeat
    cdef size_t[MAX_DIMS + 2] lengths
    for k in range(MAX_OPERANDS):
        data[k] = NULL
        held[k] = NULL
        if tiling.staged >> k & 1:
            data[k] = free
            free += tiling.bytes
    for number in range(first, last):
        if tiling.fetched and number + 1 < last:
            fetch_tile(tiling, number + 1)
        is_full = find_tile(tiling, number, own, lengths)
        for k in range(kernel.operand_count):
            if not tiling.staged >> k & 1:
                data[k] = own[k]
            elif k < kernel.first_output and held[k] != own[k]:
                move_tile(tiling, k, own[k], data[k], lengths, tiling.copies[k].count)
                held[k] = own[k] if is_full else NULL
        compute_tile(tiling, data, lengths)
        for k in range(kernel.first_output, kernel.operand_count):
            if tiling.staged >> k & 1:
                move_tile(tiling, k, own[k], data[k], lengths, tiling.copies[k].count)
    if tiling.plan.streaming:
        end_streaming()
