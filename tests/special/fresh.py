"""Running a script in a process of its own, for what depends on the order of imports."""

import os
import subprocess
import sys
from textwrap import dedent


def run_fresh(script, **environment):
    command = [sys.executable, "-P", "-c", dedent(script)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
