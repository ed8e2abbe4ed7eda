"""PyTorch, which hands matrix products to its BLAS library."""

from typing import Any

import torch
from timing import median_seconds


def matmul(settings: dict[str, Any]) -> float:
    """GFLOP/s of a square product. Transposes are views and the output is reused, so nothing is copied."""
    size: int = settings["size"]
    a, b, out = (torch.randn(size, size) for _ in range(3))
    a = a.T if settings["transposeA"] else a
    b = b.T if settings["transposeB"] else b
    return 2 * size**3 / median_seconds(lambda: torch.mm(a, b, out=out)) / 1e9
