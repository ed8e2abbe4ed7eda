"""The Python end of Finch's bridge. Node starts it, and speaks to it on standard input and output."""

import os
import sys

# An environment that uses multiprocessing may import this file again.
if __name__ == "__main__":
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("Finch's bridge needs Python 3.9 or newer.")
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path.insert(0, here)
    from finch_bridge.server import serve

    # As with `python -m`, the user's modules are found in the working directory.
    sys.path[:] = [os.getcwd()] + [folder for folder in sys.path if folder != here]
    serve(int(sys.argv.pop()) if len(sys.argv) > 1 else None)
