# From `segment_ids` or `offsets` to what the scheduler takes, in linear time. Whatever is wrong
# with them gives None, and fastact.api.partition then says what it is.
cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from fastact.compiled.binding.backend cimport library
from fastact.compiled.binding.results cimport empty
from fastact.compiled.jobs cimport Offset

cdef extern from "ragged.h":
    enum: IDS_AT_A_TIME

cdef enum:
    # In place of a number of segments:
    AS_LABELS = -2  # one for each id that occurs
    UP_TO_LARGEST = -1

ctypedef fused Id:
    int32_t
    int64_t


cdef inline cnp.ndarray plain_integers(object value):
    """As contiguous int32 or int64. The upper half of uint64 becomes negative."""
    if not cnp.PyArray_CheckExact(value):
        return None
    cdef cnp.ndarray array = <cnp.ndarray>value
    if array.ndim != 1 or not cnp.PyArray_ISINTEGER(array):
        return None
    cdef bint is_signed = cnp.PyArray_ISSIGNED(array)
    cdef size_t size = cnp.PyArray_ITEMSIZE(array)
    if is_signed and size >= 4 and cnp.PyArray_ISCARRAY_RO(array):
        return array
    return cnp.PyArray_Cast(array, cnp.NPY_INT32 if size < 4 else cnp.NPY_INT64)


cdef inline cnp.ndarray integers(int type_number, ptrdiff_t count, cnp.ndarray beside):
    return empty(cnp.PyArray_DescrFromType(type_number), 1, &count, beside)


cdef inline int64_t id_at(cnp.ndarray ids, size_t index) noexcept:
    if cnp.PyArray_ITEMSIZE(ids) == 8:
        return (<int64_t*>ids.data)[index]
    return (<int32_t*>ids.data)[index]


cdef inline int64_t most_numbers(cnp.ndarray ids, int64_t wanted) noexcept:
    """How many ids a table may have room for, so that its cost is in proportion to the job."""
    return 2 * max(ids.shape[0] + IDS_AT_A_TIME, wanted)


cdef inline cnp.ndarray checked_offsets(cnp.ndarray given, ptrdiff_t length, int64_t* count):
    """`count` holds what the caller wants, and gets what there are."""
    cdef cnp.ndarray offsets = given
    if cnp.PyArray_ITEMSIZE(given) != 8:
        offsets = cnp.PyArray_Cast(given, cnp.NPY_INT64)
    if offsets.shape[0] == 0 or 0 <= count[0] != offsets.shape[0] - 1:
        return None
    count[0] = offsets.shape[0] - 1
    return offsets if library.are_offsets(<Offset*>offsets.data, count[0], length) else None


# ---- Sorted ids ----

cdef inline cnp.ndarray offsets_of_runs(cnp.ndarray ids, int64_t* runs):
    """None unless the ids never fall."""
    cdef int64_t length = ids.shape[0], first = id_at(ids, 0), last = id_at(ids, length - 1)
    cdef int64_t start = 1, end, found
    if not 0 <= first <= last:
        return None
    cdef int64_t most = min(last - first, length - 1) + 1
    cdef cnp.ndarray array = integers(cnp.NPY_INT64, most + IDS_AT_A_TIME + 1, ids)
    cdef int64_t* offsets = <int64_t*>array.data
    offsets[0], runs[0] = 0, 1
    while start < length:
        end = min(start + IDS_AT_A_TIME, length)
        found = library.find_changes(ids.data, cnp.PyArray_ITEMSIZE(ids), start, end,
                                     offsets + runs[0])
        start, runs[0] = end, runs[0] + found
        if found < 0 or runs[0] > most:
            return None
    offsets[runs[0]] = length
    return array


cdef inline cnp.ndarray numbered(cnp.ndarray ids, cnp.ndarray of_runs, int64_t runs,
                                 int64_t* count):
    """The offsets with an empty segment for each absent id, if the caller wants those."""
    cdef int64_t last = id_at(ids, ids.shape[0] - 1), index, reached = 0
    if count[0] == AS_LABELS:
        count[0] = runs
        return of_runs
    if last >= (count[0] if count[0] >= 0 else most_numbers(ids, 0)):
        return None
    count[0] = max(count[0], last + 1)
    if count[0] == runs:
        return of_runs
    cdef cnp.ndarray array = integers(cnp.NPY_INT64, count[0] + 1, ids)
    cdef int64_t* offsets = <int64_t*>array.data
    cdef const int64_t* starts = <int64_t*>of_runs.data
    memset(offsets, 0, (count[0] + 1) * sizeof(int64_t))
    for index in range(runs):
        offsets[id_at(ids, starts[index]) + 1] = starts[index + 1]
    for index in range(count[0] + 1):
        reached = offsets[index] = max(reached, offsets[index])
    return array


# ---- Ids in any order ----

cdef inline uint64_t narrow(uint32_t* codes, const Id* ids, size_t length) noexcept:
    """Returns all their bits together, which no id exceeds."""
    cdef Id bits = 0
    for index in range(length):
        codes[index] = ids[index]
        bits |= ids[index]
    return <int64_t>bits


cdef inline int64_t renumber(uint32_t* codes, cnp.ndarray ids) except -1:
    """In the order in which they first occur, with a hash table. Returns how many there are."""
    cdef size_t length = ids.shape[0], index, slot
    cdef int bits = 1
    while <size_t>1 << bits < 2 * length:
        bits += 1
    cdef cnp.ndarray table = integers(cnp.NPY_UINT32, <ptrdiff_t>1 << bits, ids)
    cdef uint32_t* firsts = <uint32_t*>table.data  # where an id first occurs, plus 1
    cdef uint32_t count = 0
    cdef uint64_t own, golden_ratio = 0x9E3779B97F4A7C15ULL
    memset(firsts, 0, sizeof(uint32_t) << bits)
    for index in range(length):
        own = id_at(ids, index)
        slot = own * golden_ratio
        slot = (slot ^ slot >> 32) * golden_ratio >> 64 - bits
        while firsts[slot] and <uint64_t>id_at(ids, firsts[slot] - 1) != own:
            slot = slot + 1 & (<size_t>1 << bits) - 1
        if not firsts[slot]:
            firsts[slot], codes[index] = index + 1, count
            count += 1
        codes[index] = codes[firsts[slot] - 1]
    return count


cdef inline cnp.ndarray counting_sort(cnp.ndarray ids, bint were_unsigned, uint32_t* places,
                                      int64_t* count):
    """The offsets. `places` gets where each entry lies once its segment has been put together."""
    cdef size_t length = ids.shape[0], index
    cdef int64_t codes, code, total = 0
    cdef uint64_t bits
    if cnp.PyArray_ITEMSIZE(ids) == 8:
        bits = narrow(places, <int64_t*>ids.data, length)
    else:
        bits = narrow(places, <int32_t*>ids.data, length)
    if bits < <uint64_t>min(most_numbers(ids, count[0]), INT32_MAX):
        codes = bits + 1
    elif (were_unsigned or <int64_t>bits >= 0) and count[0] == AS_LABELS:
        codes = renumber(places, ids)
    else:
        return None

    cdef cnp.ndarray counters = integers(cnp.NPY_UINT32, codes, ids)
    cdef uint32_t* sizes = <uint32_t*>counters.data
    memset(sizes, 0, codes * sizeof(uint32_t))
    for index in range(length):
        sizes[places[index]] += 1
    while not sizes[codes - 1]:
        codes -= 1
    if 0 <= count[0] < codes:
        return None
    count[0] = max(count[0], codes)

    cdef cnp.ndarray array = integers(cnp.NPY_INT64, count[0] + 1, ids)
    cdef int64_t* offsets = <int64_t*>array.data
    cdef uint32_t* cursors = sizes
    for code in range(codes):
        offsets[code] = total
        total += sizes[code]
        cursors[code] = offsets[code]
    for code in range(codes, count[0] + 1):
        offsets[code] = total
    for index in range(length):
        code = places[index]
        places[index], cursors[code] = cursors[code], cursors[code] + 1
    return array
