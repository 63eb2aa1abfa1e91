"""What depends on the operating system. Each module here answers for one, by the same names."""

import sys

if sys.platform == "win32":
    from fastact.systems import windows as system
elif sys.platform == "darwin":
    from fastact.systems import macos as system
else:
    from fastact.systems import linux as system

__all__ = ["system"]
