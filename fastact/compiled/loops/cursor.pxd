# Where a pass is within its block. It goes through the block's groups, each group's members, and
# each member's steps. A member is one row or, if the lanes lie across the rows, the whole group.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.simd cimport *
from fastact.compiled.loops.work cimport MAX_KEPT, VISIBLE_ORIGIN, VISIBLE_SLOT, Block, Layout


# What a sweep may meet. In most copies of one these are constants, which rule out the other cases.
ctypedef struct Case:
    bint across
    unsigned extras  # these two as in a `Layout`
    bint has_repeats
    Storage storage
    bint overlaps  # the passes, so there is room for all that is worth keeping


# What the passes of one loop have in common.
ctypedef struct Pace:
    size_t members  # of a group
    size_t end, whole_end  # for `lane`: of all the steps, and of those that have every lane
    size_t lane  # how many the member's earlier steps have had
    bint is_whole
    size_t kept_offset  # of the member
    ptrdiff_t ahead  # as in a `Layout`


ctypedef struct View:
    int slot
    bint is_given
    bint is_fetched  # by this pass, unless an earlier one in the same loop does
    bint repeats  # one number fills all the lanes
    Storage storage
    ptrdiff_t size  # of an element
    char* data  # of the member
    ptrdiff_t along, next, past_group, onward  # the third leads on from a group's last member
    ptrdiff_t offset  # of the step, if the lanes lie across


# All of it is copied from the block, or the compiler would read it again after every store.
ctypedef struct Cursor:
    const Block* block
    const Pace* pace
    Case case
    bint is_causal
    size_t group, first_position
    mask lanes  # of a step that is not whole
    View operands[MAX_OPERANDS]
    View flags, visible  # the mask, and how many entries `causal` leaves
    vec horizon  # the first position that it hides
    char* kept[MAX_KEPT]
    bint is_kept[MAX_KEPT]


ctypedef Cursor* Row
ctypedef Cursor* Step
ctypedef const View* Entries


cdef inline void open_pace(Pace* pace, const Block* block, size_t group, bint across) noexcept:
    pace.members = 1 if across else block.count
    pace.end = pace.whole_end = block.length * LANES if across else block.length
    pace.whole_end &= -LANES
    pace.ahead = block.layout.ahead
    pace.kept_offset = group * pace.members * (pace.end + LANES - 1 & -LANES) * sizeof(real)


cdef inline void open_cursor(Row row, Pace* pace, const Block* block, size_t group, Case case,
                             bint may_be_causal) noexcept:
    row.block, row.pace, row.group, row.case = block, pace, group, case
    row.first_position = block.first_position
    row.is_causal = may_be_causal and case.extras >> VISIBLE_SLOT & 1 != 0
    row.flags.is_given = False
    open_view(&row.visible, row, VISIBLE_SLOT, NATIVE, 1, row.is_causal, False)
    row.lanes = first_lanes(block.count if case.across else pace.end % LANES)
    if case.across and block.count < LANES:
        pace.whole_end = 0


cdef inline void open_view(View* view, Row row, int slot, Storage storage, ptrdiff_t size,
                           bint is_given, bint may_repeat) noexcept:
    cdef const Layout* layout = row.block.layout
    view.slot, view.storage, view.size, view.is_given = slot, storage, size, is_given
    view.is_fetched = True
    view.data, view.along, view.offset = group_start(row, slot), layout.along[slot], 0
    if row.case.across:
        view.next, view.past_group, view.onward = layout.next_group[slot], 0, row.block.onward[slot]
    else:
        view.next, view.onward = layout.next[slot], row.pace.ahead
        view.past_group = layout.next_group[slot] - <ptrdiff_t>row.pace.members * view.next
    view.repeats = (may_repeat and row.case.has_repeats
                    and (layout.next[slot] if row.case.across else view.along) == 0)


cdef inline void open_kept(Row row, int which, int first_pass) noexcept:
    """`is_worth_keeping` in the scheduler says what has room while the passes overlap."""
    row.kept[which] = row.block.kept[which]
    row.is_kept[which] = (first_pass > 0 or row.case.across or row.case.extras != 0
                          or row.case.storage != NATIVE)
    if not row.case.overlaps:
        row.is_kept[which] = row.is_kept[which] and row.kept[which] != NULL


cdef inline char* group_start(Row row, int slot) noexcept:
    return row.block.data[slot] + <ptrdiff_t>row.group * row.block.layout.next_group[slot]


cdef inline void enter_member(Row row) noexcept:
    cdef ptrdiff_t visible = <ptrdiff_t>row.visible.data - VISIBLE_ORIGIN - row.first_position
    if row.is_causal:
        visible = min(max(visible, -<ptrdiff_t>LANES), <ptrdiff_t>row.block.length)
        row.horizon = positions(LANES + visible,
                                row.block.layout.next[<int>VISIBLE_SLOT] if row.case.across else 0)


cdef inline void next_member(View* view) noexcept:
    view.data, view.offset = view.data + view.next, 0


cdef inline void leave_member(Pace* pace) noexcept:
    pace.kept_offset += (pace.end + LANES - 1 & -LANES) * sizeof(real)


cdef inline char* address_at(Entries view, Step i) noexcept:
    if i.case.across:
        return view.data + view.offset
    return view.data + <ptrdiff_t>i.pace.lane * view.size


cdef inline char* address_of_repeated(Entries view, Step i) noexcept:
    return address_at(view, i) if i.case.across else view.data


cdef inline char* kept_at(Step i, int which) noexcept:
    return i.kept[which] + i.pace.kept_offset + i.pace.lane * sizeof(real)


cdef inline vec positions_from(Step i, size_t first) noexcept:
    if i.case.across:
        return positions(first + i.pace.lane // LANES, 0)
    return positions(first + i.pace.lane, 1)
