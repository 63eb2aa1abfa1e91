# Room that lasts until the function that asks for it returns. A thread may have only 64 KiB of
# stack, which could not hold the most of everything at once.
cdef extern from *:
    char* on_stack "(char *)__builtin_alloca"(size_t size)
