"""`apple_cc.py ZIG cc ARGUMENTS` is Zig's compiler for macOS, taking `-arch` as Apple's does."""

import os
import sys

zig, language, *arguments = sys.argv[1:]
architecture = "x86_64"  # as on an Intel Mac
if "-arch" in arguments:
    place = arguments.index("-arch")
    architecture = arguments[place + 1].replace("arm64", "aarch64")
    del arguments[place : place + 2]
os.execv(zig, [zig, language, "-target", f"{architecture}-macos.11.0", "-g0", *arguments])
