"""What depends on the operating system. Each module here answers for one, by the same names.

The build reads it too, so it imports nothing else of fastact.
"""

import sys

if sys.platform == "win32":
    from . import windows as system
elif sys.platform == "darwin":
    from . import macos as system
else:
    from . import linux as system

__all__ = ["system"]
