"""Takes one sample: `sample.py MODULE FUNCTION SETTINGS_JSON` prints the function's result as its last line."""

import importlib
import json
import sys

if __name__ == "__main__":
    module, function, settings = sys.argv[1:]
    value = getattr(importlib.import_module(module), function)(json.loads(settings))
    print(f"\n{value}")
