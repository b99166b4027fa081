"""A program that starts, launches a kernel and reads its result. Usage: python3 first_result.py cupy|numba"""

import sys
from typing import Any

import numpy as np


def nudge(x: Any) -> None:
    x[0] += 1


def with_cupy() -> Any:
    import cupy as cp

    x = cp.asarray(np.zeros(32, np.uint8))
    cp.RawKernel('extern "C" __global__ void nudge(char* x) { x[0] += 1; }', "nudge")((1,), (1,), (x,))
    return x.get()


def with_numba() -> Any:
    setattr(np, "row_stack", np.vstack)  # noqa: B010 (numba-cuda 0.30 needs it, and mypy rejects the assignment)
    from numba import cuda

    x = cuda.to_device(np.zeros(32, np.uint8))
    cuda.jit(nudge, cache=True)[1, 1](x)
    return x.copy_to_host()


assert dict(cupy=with_cupy, numba=with_numba)[sys.argv[1]]()[0] == 1
