# Laying segments side by side, each in lanes of its own.
#
# A *strip* is one segment of a few rows that are neighbours in memory, such as attention heads. So
# each of its entries is one short, contiguous copy.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastact.compiled.scheduler.ragged cimport Ragged


ctypedef struct Bytes16:
    uint64_t words[2]

ctypedef struct Bytes32:
    uint64_t words[4]

ctypedef struct Bytes64:
    uint64_t words[8]

ctypedef fused Entry:
    uint16_t
    uint32_t
    uint64_t
    Bytes16
    Bytes32
    Bytes64


cdef inline void move_entries(Entry* buffer, const Ragged* strips, ptrdiff_t along, char* spare,
                              bint to_buffer) noexcept:
    """Step by step, so that no branch depends on a strip's length."""
    cdef char** starts = <char**>strips.starts
    cdef const size_t* lengths = strips.lengths
    cdef size_t count = strips.count, shortest = strips.shortest, step, strip
    cdef ptrdiff_t offset
    cdef char* entry
    for step in range(strips.padded):
        offset = <ptrdiff_t>step * along
        if step < shortest:
            for strip in range(count):
                move_entry(&buffer[strip], starts[strip] + offset, to_buffer)
        else:
            for strip in range(count):
                entry = starts[strip] + offset
                entry += (spare - entry) & -<ptrdiff_t>(step >= lengths[strip])
                move_entry(&buffer[strip], entry, to_buffer)
        buffer += count


cdef inline void move_entry(Entry* near, char* far, bint to_buffer) noexcept:
    if to_buffer:
        memcpy(near, far, sizeof(near[0]))
    else:
        memcpy(far, near, sizeof(near[0]))


cdef inline void move_strips(char* buffer, const Ragged* strips, size_t entry_bytes,
                             ptrdiff_t along, char* spare, bint to_buffer) noexcept:
    """The buffer holds the first entry of each, then the second, and so on.

    `spare` stands for every entry past a strip's end: it is read, or else overwritten.
    """
    if entry_bytes == 4:
        move_entries(<uint32_t*>buffer, strips, along, spare, to_buffer)
    elif entry_bytes == 8:
        move_entries(<uint64_t*>buffer, strips, along, spare, to_buffer)
    elif entry_bytes == 2:
        move_entries(<uint16_t*>buffer, strips, along, spare, to_buffer)
    elif entry_bytes == 16:
        move_entries(<Bytes16*>buffer, strips, along, spare, to_buffer)
    elif entry_bytes == 32:
        move_entries(<Bytes32*>buffer, strips, along, spare, to_buffer)
    else:
        move_entries(<Bytes64*>buffer, strips, along, spare, to_buffer)
