"""Times NumPy, and Numba's `parallel` target, on a file of workloads. Each call allocates its result.

Usage: python3 cpu_peers.py cpu_workloads.txt > peers.jsonl
docs/performance.md defines the workloads, the timing method and the output.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import bodies
import numba
import numpy as np
from bodies import Array
from method import Peers, Shape, Workload, time_file

Function: TypeAlias = Callable[..., Any]
# The inputs, NumPy's function, and what makes Numba's.
Case: TypeAlias = tuple[list[Array], Function, Callable[[], Function] | None]
DTYPES = dict(u8="uint8", f16="float16", f32="float32", f64="float64", c128="complex128")
ALIASES = dict(transpose="permute", upload="copy", download="copy")
RANDOM = np.random.default_rng(0)


def rand(shape: Shape, dtype: str) -> Array:
    """As for the other peers, a record is a trailing axis of words or bytes."""
    if dtype.startswith("rec"):
        size = int(dtype[3:])
        return rand((*shape, size), "u8") if size % 4 else rand((*shape, size // 4), "f32")
    return (RANDOM.random(shape, np.float32) * 100).astype(DTYPES[dtype])


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def ewma(x: Array) -> Array:
    out, level = np.empty_like(x), x[..., 0]
    for i in range(x.shape[-1]):
        out[..., i] = level = level + 0.1 * np.clip(x[..., i] - level, -5, 5)
    return out


@numba.njit(parallel=True)  # type: ignore[untyped-decorator]
def stencil(x: Array) -> Array:
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2), x.dtype)
    for i in numba.prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = np.float32(0.25) * (x[i, j + 1] + x[i + 2, j + 1] + x[i + 1, j] + x[i + 1, j + 2])
    return out


@cache
def gufunc(dtype: str, body: Function, signature: str) -> Any:
    return numba.guvectorize(bodies.numba_types(signature, dtype), signature, target="parallel")(body)


@cache
def ufunc(dtype: str, body: Function, count: int) -> Any:
    return numba.vectorize([f"{DTYPES[dtype]}({', '.join([DTYPES[dtype]] * count)})"], target="parallel")(body)


def laid_out(x: Array, words: dict[str, bool]) -> Array:
    if "stepped" in words:
        return np.stack([x, x], -1)[..., 0]
    return np.asfortranarray(x) if "fortran" in words else x[..., ::-1] if "reversed" in words else x


def built_in(op: str, x: Array, y: Array, axis: int, words: dict[str, bool]) -> Case | None:
    mask = np.ascontiguousarray(x < 50) if op in ["where", "nonzero", "masked"] else None
    backwards = np.arange(x.shape[axis])[::-1].copy()
    cases: dict[str, tuple[list[Array], Function]] = dict(
        sum=([x], partial(np.sum, axis=axis)),
        max=([x], partial(np.max, axis=axis)),
        argmax=([x], partial(np.argmax, axis=axis)),
        running_sum=([x], partial(np.cumsum, axis=axis)),
        cast=([x], lambda x: x.astype("int32")),
        less=([x], lambda x: x < 50),
        where=([mask, x, y], np.where),
        take=([x, backwards], partial(np.take, axis=axis)),
        nonzero=([laid_out(mask, words) if op == "nonzero" else None], np.flatnonzero),
        masked=([x, mask], lambda x, mask: x[mask]),
        concatenate=([x, y], lambda *arrays: np.concatenate(arrays, axis)),
        full=([], lambda: np.full(x.shape, 50, x.dtype)),
    )
    return (*cases[op], None) if op in cases else None


def workload(op: str, dtype: str, shape: Shape, axes: Shape = (), **words: bool) -> Workload:
    x, y = laid_out(rand(shape, dtype), words), rand(shape[::-1] if op == "add_t" else shape, dtype)
    order = (1, 0) if op == "transpose" else axes
    add = None if dtype == "f16" else partial(ufunc, dtype, bodies.add, 2)
    cases: dict[str, Case] = dict(
        copy=([x], lambda x: np.positive(x, out=y), None),
        permute=([x], lambda x: x.transpose(*order, *range(len(order), x.ndim)).copy(), None),
        field=([x], lambda x: x[:, 0].copy(), None),
        row_sum=([x], lambda x: x.sum(-1), partial(gufunc, dtype, bodies.row_sum, "(n)->()")),
        col_sum=([x.T], lambda x: x.sum(-1), partial(gufunc, dtype, bodies.row_sum, "(n)->()")),
        saxpy=(
            [x[..., 0].copy(), x, y],
            lambda a, x, y: a[..., None] * x + y,
            partial(gufunc, dtype, bodies.saxpy, "(),(t),(t)->(t)"),
        ),
        softmax=([x], softmax, partial(gufunc, dtype, bodies.softmax, "(n)->(n)")),
        cumsum=([x], lambda x: x.cumsum(-1), partial(gufunc, dtype, bodies.cumsum, "(n)->(n)")),
        matmul=([x, y], np.matmul, partial(gufunc, dtype, bodies.matmul, "(m,n),(n,p)->(m,p)")),
        cross=([x, y], np.cross, partial(gufunc, dtype, bodies.cross, "(n),(n)->(n)")),
        median=([x], partial(np.median, axis=-1), partial(gufunc, dtype, bodies.median, "(n)->()")),
        ewma=([x], ewma, partial(gufunc, dtype, bodies.ewma, "(n)->(n)")),
        add=([x, y], np.add, add),
        add_row=([x, y[0]], np.add, add),
        add_t=([x, y.T], np.add, add),
        wave=([x], lambda x: np.sin(x) * np.exp(-0.01 * x), partial(ufunc, dtype, bodies.wave, 1)),
        stencil=(
            [x],
            lambda x: 0.25 * (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]),
            lambda: stencil,
        ),
    )
    inputs, with_numpy, compile_numba = built_in(op, x, y, (*axes, 0)[0], words) or cases[ALIASES.get(op, op)]
    peers: Peers = dict(numpy=partial(with_numpy, *inputs))
    if compile_numba:
        peers["numba-parallel"] = partial(compile_numba(), *inputs)
    return sum(array.nbytes for array in [*inputs, with_numpy(*inputs)]), peers


if __name__ == "__main__":
    time_file(sys.argv[1], workload, lambda result: None)
