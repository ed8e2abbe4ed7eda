"""Runs reference scripts one after another, so that PyTorch is imported once.

Each line of input names a script, its arguments and its input. Each line of output is what that script printed.
"""

import io
import json
import runpy
import sys
from pathlib import Path

for line in sys.stdin:
    request = json.loads(line)
    script = str(Path(__file__).with_name(request["script"]))
    sys.argv = [script, *request["args"]]
    sys.stdin = io.StringIO(request["input"])
    runpy.run_path(script, run_name="__main__")
    print(flush=True)
