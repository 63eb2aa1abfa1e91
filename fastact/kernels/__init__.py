"""The Cython sources of libfastact. Nothing here is imported at run time."""
