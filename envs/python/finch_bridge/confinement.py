"""Which modules a job may name on a cluster's worker."""

from __future__ import annotations

import importlib.util
from pathlib import Path

from .errors import BridgeError


def check_module(name: str, root: str, packages: list[str]) -> None:
    """Refuses a module that is neither under the root nor in one of the packages, before any of it runs."""
    parts = name.split(".")
    if parts[0] in packages:
        return
    # Packages are checked from the top down, since finding a module imports the package that holds it.
    for depth in range(1, len(parts) + 1):
        spec = importlib.util.find_spec(".".join(parts[:depth])) if parts[0] else None
        if spec is None:
            raise BridgeError(f'there is no Python module "{name}" under the root of this worker, {root}')
        places = [*([spec.origin] if spec.has_location else []), *(spec.submodule_search_locations or [])]
        if not places or not all(Path(str(place)).resolve().is_relative_to(root) for place in places):
            raise BridgeError(
                f'the Python module "{name}" lies outside the root of this worker, {root}. '
                f"To let jobs name it, start the worker with --allow-python {parts[0]}"
            )
