"""The sequential bodies that Numba compiles, for the GPU and for the CPU."""

import math
from typing import Any, TypeAlias

import numpy as np

# The values that a function receives when a peer traces or compiles it.
Array: TypeAlias = Any
Scalar: TypeAlias = Any


def numba_types(signature: str, dtype: str) -> list[str]:
    """What `guvectorize` needs to be told beside the signature."""
    name = {"f32": "float32", "f64": "float64"}[dtype]
    ranks = [
        group.count(",") + bool(group.strip("("))
        for group in signature.replace("->", "").replace("),", ")").split(")")[:-1]
    ]
    ranks[-1] = max(ranks[-1], 1)
    types = ", ".join(name + (f"[{','.join(':' * r)}]" if r else "") for r in ranks)
    return [f"void({types})"]


def row_sum(x: Array, out: Array) -> None:
    total = np.float32(0)
    for i in range(x.shape[0]):
        total += x[i]
    out[0] = total


def saxpy(a: Scalar, x: Array, y: Array, out: Array) -> None:
    for i in range(out.shape[0]):
        out[i] = a * x[i] + y[i]


def softmax(x: Array, out: Array) -> None:
    top, total = x[0], np.float32(0)
    for i in range(x.shape[0]):
        top = max(top, x[i])
    for i in range(x.shape[0]):
        total += math.exp(x[i] - top)
    for i in range(x.shape[0]):
        out[i] = math.exp(x[i] - top) / total


def cumsum(x: Array, out: Array) -> None:
    total = np.float32(0)
    for i in range(x.shape[0]):
        total += x[i]
        out[i] = total


def matmul(a: Array, b: Array, out: Array) -> None:
    for i in range(a.shape[0]):
        for k in range(b.shape[1]):
            total = np.float32(0)
            for j in range(a.shape[1]):
                total += a[i, j] * b[j, k]
            out[i, k] = total


def cross(a: Array, b: Array, out: Array) -> None:
    out[0] = a[1] * b[2] - a[2] * b[1]
    out[1] = a[2] * b[0] - a[0] * b[2]
    out[2] = a[0] * b[1] - a[1] * b[0]


def median(x: Array, out: Array) -> None:
    for i in range(x.shape[0]):
        below = 0
        for j in range(x.shape[0]):
            below += x[j] < x[i] or (x[j] == x[i] and j < i)
        if below == x.shape[0] // 2:
            out[0] = x[i]


def ewma(x: Array, out: Array) -> None:
    level = x[0]
    for i in range(x.shape[0]):
        level += np.float32(0.1) * min(max(x[i] - level, np.float32(-5)), np.float32(5))
        out[i] = level


def add(a: Array | Scalar, b: Array | Scalar) -> Array | Scalar:
    return a + b


def wave(x: Scalar) -> Scalar:
    return math.sin(x) * math.exp(np.float32(-0.01) * x)
