"""Lets threadpoolctl see and limit the threads. It has no way to discover a library itself."""

import threadpoolctl

from fastact import dispatch
from fastact.version import __version__

if hasattr(threadpoolctl, "register"):  # from version 3.2

    class FastactController(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "fastact"
        filename_prefixes = ("libfastact",)

        def get_num_threads(self) -> int:
            return dispatch.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            dispatch.set_num_threads(min(max(num_threads, 1), dispatch.MAX_THREADS))

        def get_version(self) -> str:
            return __version__

    threadpoolctl.register(FastactController)
