"""How to build for each system. Every module here has these names:

SOURCES          its files in cext/runtime/systems
COMPILING        flags for all code
EXTENSION        flags that link a Python extension
LIBRARY          the library's place in the package
RUN_PATH         what fastact.pc adds to find it there
CMAKE_PROPERTY   what CMake must know of it besides
link_library     adds the steps, and gives each resulting file by its place in the package
"""
