"""Times Numba, CuPy, PyTorch (eager and compiled), JAX and cuBLAS on a file of workloads.

Usage, on a GPU machine: python3 peers.py workloads.txt > peers.jsonl
docs/performance.md defines the workloads, the timing method and the output.
"""

# ruff: noqa: E402 (some imports must follow the settings that they depend on)

from __future__ import annotations

import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

# Set before JAX is imported, so that it leaves GPU memory for the other peers.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
warnings.filterwarnings("ignore")

import bodies
import cupy as cp
import cupy.cublas  # noqa: F401 (loads `cp.cublas`)
import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
import series
import torch
from bodies import Array, Scalar
from method import Call, Peers, Shape, Workload, time_file

# Set before Numba is imported: numba-cuda 0.30 needs this alias, which NumPy 2.5 removed.
setattr(np, "row_stack", np.vstack)  # noqa: B010 (mypy rejects the assignment)

from numba import cuda, guvectorize, vectorize
from numba.cuda.kernels.transpose import transpose as numba_transpose

jax.config.update("jax_enable_x64", True)
cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
DTYPES = dict(u8=torch.uint8, f16=torch.float16, f32=torch.float32, f64=torch.float64, c128=torch.complex128)

# A function for a peer to trace or compile.
Function: TypeAlias = Callable[..., Any]


def wait(result: object) -> None:
    if isinstance(result, jax.Array):
        result.block_until_ready()
    torch.cuda.synchronize()


def rand(shape: Shape, dtype: str) -> torch.Tensor:
    """A random device tensor. Peers lack records, so `recN` becomes a trailing axis of words or bytes."""
    if dtype.startswith("rec"):
        size = int(dtype[3:])
        return rand((*shape, size), "u8") if size % 4 else rand((*shape, size // 4), "f32")
    return (torch.rand(shape, device="cuda") * 100).to(DTYPES[dtype])


def as_numba(t: torch.Tensor) -> Array:
    return cuda.as_cuda_array(cp.from_dlpack(t), sync=False)


def array_peers(
    inputs: Sequence[torch.Tensor],
    torch_f: Function,
    jax_f: Function | None = None,
    cupy_f: Function | Literal[False] | None = None,
) -> Peers:
    """The peers that take a whole-array expression. `cupy_f=False` leaves CuPy out."""
    torch._dynamo.reset()
    compiled, jitted = torch.compile(torch_f, dynamic=False), jax.jit(jax_f or torch_f)
    js, cs = [jnp.from_dlpack(t) for t in inputs], [cp.from_dlpack(t) for t in inputs]
    peers: Peers = dict(torch=lambda: torch_f(*inputs), inductor=lambda: compiled(*inputs), jax=lambda: jitted(*js))
    if cupy_f is not False:
        peers["cupy"] = lambda: (cupy_f or torch_f)(*cs)
    return peers


def numba_gufunc(body: Function, signature: str, dtype: str, *inputs: Array | Scalar, out: Array) -> Call:
    gufunc = guvectorize(bodies.numba_types(signature, dtype), signature, target="cuda")(body)
    args = [as_numba(t) if isinstance(t, torch.Tensor) else t for t in (*inputs, out)]
    return lambda: gufunc(*args[:-1], out=args[-1])


def numba_ufunc(body: Function, dtype: str, *inputs: torch.Tensor) -> Peers:
    """Numba's elementwise peer, for the types that it vectorizes on the GPU."""
    name = {"f32": "float32", "f64": "float64", "u8": "uint8"}.get(dtype)
    if name is None:
        return {}
    ufunc = vectorize([f"{name}({', '.join([name] * len(inputs))})"], target="cuda")(body)
    args, out = [as_numba(t) for t in inputs], as_numba(torch.empty_like(inputs[0]))
    return dict(numba=lambda: ufunc(*args, out=out))


def copy(dtype: str, shape: Shape) -> Workload:
    x = rand(shape, dtype)
    out = torch.empty_like(x)
    return 2 * x.nbytes, dict(torch=lambda: out.copy_(x))


def permute(dtype: str, shape: Shape, axes: tuple[int, ...]) -> Workload:
    x = rand(shape, dtype)
    axes = (*axes, *range(len(axes), x.ndim))
    return 2 * x.nbytes, array_peers(
        [x],
        lambda x: x.permute(axes).contiguous(),
        lambda x: x.transpose(axes),
        lambda x: cp.ascontiguousarray(x.transpose(axes)),
    )


def transpose(dtype: str, shape: Shape) -> Workload:
    nbytes, peers = permute(dtype, shape, (1, 0))
    if dtype.startswith("rec"):
        record = np.dtype([("bytes", np.uint8, int(dtype[3:]))])
        source, target = cuda.device_array(shape, record), cuda.device_array(shape[::-1], record)
    else:
        x, out = rand(shape, dtype), rand(shape[::-1], dtype)
        source, target, cx, cout = as_numba(x), as_numba(out), cp.from_dlpack(x), cp.from_dlpack(out)
        if dtype in ("f32", "f64", "c128"):
            peers["cublas"] = lambda: cp.cublas.geam("T", "T", 1, cx, 0, cx, out=cout)
    return nbytes, dict(peers, numba=lambda: numba_transpose(source, target))


def field(dtype: str, shape: Shape) -> Workload:
    x = rand(shape, dtype)
    return x.nbytes + x[:, 0].nbytes, array_peers(
        [x], lambda x: x[:, 0].contiguous(), lambda x: x[:, 0], lambda x: x[:, 0].copy()
    )


def row_sum(dtype: str, shape: Shape) -> Workload:
    x, out = rand(shape, dtype), rand(shape[:1], dtype)
    peers = array_peers([x], lambda x: x.sum(1))
    peers["ndcuda-python"] = partial(series.total, cp.from_dlpack(x))
    if shape[1] <= 1 << 22:  # one thread a row: longer rows take Numba many seconds
        peers["numba"] = numba_gufunc(bodies.row_sum, "(n)->()", dtype, x, out=out)
    return x.nbytes + out.nbytes, peers


def col_sum(dtype: str, shape: Shape) -> Workload:
    x, out = rand(shape, dtype), rand(shape[1:], dtype)
    return x.nbytes + out.nbytes, dict(
        array_peers([x], lambda x: x.sum(0)), numba=numba_gufunc(bodies.row_sum, "(n)->()", dtype, x.T, out=out)
    )


def saxpy(dtype: str, shape: Shape) -> Workload:
    a, x, y, out = rand(shape[:1], dtype), rand(shape, dtype), rand(shape, dtype), rand(shape, dtype)
    fused = cp.ElementwiseKernel("T a, T x, T y", "T z", "z = a * x + y")
    peers = array_peers([a[:, None], x, y], lambda a, x, y: torch.addcmul(y, a, x), lambda a, x, y: a * x + y, fused)
    return 3 * x.nbytes + a.nbytes, dict(
        peers, numba=numba_gufunc(bodies.saxpy, "(),(t),(t)->(t)", dtype, a, x, y, out=out)
    )


def softmax(dtype: str, shape: Shape) -> Workload:
    def cupy_f(x: cp.ndarray) -> cp.ndarray:
        e = cp.exp(x - x.max(1, keepdims=True))
        return e / e.sum(1, keepdims=True)

    x = rand(shape, dtype)
    peers = array_peers([x], lambda x: x.softmax(1), jax.nn.softmax, cupy_f)
    return 2 * x.nbytes, dict(peers, numba=numba_gufunc(bodies.softmax, "(n)->(n)", dtype, x, out=rand(shape, dtype)))


def cumsum(dtype: str, shape: Shape) -> Workload:
    x = rand(shape, dtype)
    return 2 * x.nbytes, dict(
        array_peers([x], lambda x: x.cumsum(1)),
        numba=numba_gufunc(bodies.cumsum, "(n)->(n)", dtype, x, out=rand(shape, dtype)),
    )


def matmul(dtype: str, shape: Shape) -> Workload:
    a, b = rand(shape, dtype), rand(shape, dtype)
    numba = numba_gufunc(bodies.matmul, "(m,n),(n,p)->(m,p)", dtype, a, b, out=rand(shape, dtype))
    return 3 * a.nbytes, dict(array_peers([a, b], lambda a, b: a @ b), numba=numba)


def cross(dtype: str, shape: Shape) -> Workload:
    a, b = rand(shape, dtype), rand(shape, dtype)
    numba = numba_gufunc(bodies.cross, "(n),(n)->(n)", dtype, a, b, out=rand(shape, dtype))
    return 3 * a.nbytes, dict(array_peers([a, b], torch.linalg.cross, jnp.cross, cp.cross), numba=numba)


def median(dtype: str, shape: Shape) -> Workload:
    x, out = rand(shape, dtype), rand(shape[:1], dtype)
    peers = array_peers([x], lambda x: x.median(1).values, lambda x: jnp.median(x, 1), lambda x: cp.median(x, 1))
    return x.nbytes + out.nbytes, dict(peers, numba=numba_gufunc(bodies.median, "(n)->()", dtype, x, out=out))


def ewma(dtype: str, shape: Shape) -> Workload:
    def step(level: jax.Array, column: jax.Array) -> tuple[jax.Array, jax.Array]:
        level = level + 0.1 * jnp.clip(column - level, -5, 5)
        return level, level

    x = rand(shape, dtype)
    jx, scan = jnp.from_dlpack(x), jax.jit(lambda x: jax.lax.scan(step, x[:, 0], x.T, unroll=8)[1].T)
    return 2 * x.nbytes, dict(
        jax=lambda: scan(jx), numba=numba_gufunc(bodies.ewma, "(n)->(n)", dtype, x, out=rand(shape, dtype))
    )


def add(dtype: str, shape: Shape) -> Workload:
    a, b = rand(shape, dtype), rand(shape, dtype)
    return 3 * a.nbytes, dict(array_peers([a, b], bodies.add), **numba_ufunc(bodies.add, dtype, a, b))


def add_row(dtype: str, shape: Shape) -> Workload:
    a, b = rand(shape, dtype), rand(shape[1:], dtype)
    return 2 * a.nbytes + b.nbytes, array_peers([a, b], lambda a, b: a + b)


def wave(dtype: str, shape: Shape) -> Workload:
    x = rand(shape, dtype)
    fused = cp.ElementwiseKernel("T x", "T y", "y = sin(x) * exp(T(-0.01) * x)")
    peers = array_peers([x], lambda x: x.sin() * (-0.01 * x).exp(), lambda x: jnp.sin(x) * jnp.exp(-0.01 * x), fused)
    return 2 * x.nbytes, dict(peers, **numba_ufunc(bodies.wave, dtype, x))


def stencil(dtype: str, shape: Shape) -> Workload:
    @cuda.jit  # type: ignore[untyped-decorator]
    def kernel(x: Array, out: Array) -> None:
        j, i = cuda.grid(2)
        if i < out.shape[0] and j < out.shape[1]:
            out[i, j] = np.float32(0.25) * (x[i, j + 1] + x[i + 2, j + 1] + x[i + 1, j] + x[i + 1, j + 2])

    x, out = rand(shape, dtype), rand((shape[0] - 2, shape[1] - 2), dtype)
    launch, nx, nout = kernel[(-(-shape[1] // 64), -(-shape[0] // 4)), (64, 4)], as_numba(x), as_numba(out)
    peers = array_peers([x], lambda x: 0.25 * (x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]))
    return x.nbytes + out.nbytes, dict(peers, numba=lambda: launch(nx, nout))


def add_t(dtype: str, shape: Shape) -> Workload:
    a, b = rand(shape, dtype), rand(shape[::-1], dtype)
    return 3 * a.nbytes, array_peers([a, b], lambda a, b: a + b.T)


def transfer(dtype: str, shape: Shape) -> tuple[npt.NDArray[Any], torch.Tensor, cp.ndarray, Array]:
    t = rand(shape, dtype)
    return t.cpu().numpy().copy(), t, cp.from_dlpack(t), as_numba(t)


def upload(dtype: str, shape: Shape) -> Workload:
    h, t, c, n = transfer(dtype, shape)
    return h.nbytes, dict(
        numba=lambda: n.copy_to_device(h),
        cupy=lambda: c.set(h),
        torch=lambda: t.copy_(torch.from_numpy(h)),
        jax=lambda: jax.device_put(h),
    )


def download(dtype: str, shape: Shape) -> Workload:
    h, t, c, n = transfer(dtype, shape)
    return h.nbytes, dict(
        numba=lambda: n.copy_to_host(h), cupy=lambda: c.get(out=h), torch=lambda: torch.from_numpy(h).copy_(t)
    )


def download_new(dtype: str, shape: Shape) -> Workload:
    h, t, c, n = transfer(dtype, shape)
    return h.nbytes, dict(numba=n.copy_to_host, cupy=c.get, torch=t.cpu)


def host_saxpy(dtype: str, shape: Shape) -> Workload:
    x, y, out = (rand(shape, dtype).cpu().numpy().copy() for _ in range(3))
    numba = numba_gufunc(bodies.saxpy, "(),(t),(t)->(t)", dtype, x.dtype.type(2), x, y, out=out)
    return 3 * x.nbytes, dict(numba=numba, cupy=lambda: (2 * cp.asarray(x) + cp.asarray(y)).get(out=out))


def launch(dtype: str, shape: Shape) -> Workload:
    h, t, c, _ = transfer(dtype, shape)
    n, kernel = cuda.to_device(h), cuda.jit(lambda a, b, c: None)[1, 32]
    raw = cp.RawKernel('extern "C" __global__ void k(float*, float*, float*) {}', "k")
    return 0, dict(numba=lambda: kernel(n, n, n), cupy=lambda: raw((1,), (32,), (c, c, c)))


def slice_(dtype: str, shape: Shape) -> Workload:
    _, t, c, n = transfer(dtype, shape)
    return 0, dict(numba=lambda: n[::2], cupy=lambda: c[::2], torch=lambda: t[::2])


def alloc(dtype: str, shape: Shape) -> Workload:
    h, t, _, _ = transfer(dtype, shape)
    return 0, dict(
        numba=lambda: cuda.device_array(shape, h.dtype),
        cupy=lambda: cp.empty(shape, h.dtype),
        torch=lambda: torch.empty_like(t),
    )


def first_result(dtype: str, shape: Shape) -> Workload:
    program = [sys.executable, str(Path(__file__).with_name("first_result.py"))]
    return 0, {
        peer: partial(subprocess.run, [*program, peer], check=True, capture_output=True) for peer in ["cupy", "numba"]
    }


def ours_alone(dtype: str, shape: Shape) -> Workload:
    return 0, {}


OPERATIONS: dict[str, Callable[..., Workload]] = {
    "copy": copy,
    "permute": permute,
    "transpose": transpose,
    "field": field,
    "row_sum": row_sum,
    "col_sum": col_sum,
    "saxpy": saxpy,
    "softmax": softmax,
    "cumsum": cumsum,
    "matmul": matmul,
    "cross": cross,
    "median": median,
    "ewma": ewma,
    "add": add,
    "add_row": add_row,
    "wave": wave,
    "stencil": stencil,
    "add_t": add_t,
    "upload": upload,
    "download": download,
    "download_new": download_new,
    "host_saxpy": host_saxpy,
    "launch": launch,
    "slice": slice_,
    "alloc": alloc,
    "first_result": first_result,
    "launches": ours_alone,
    "graph": ours_alone,
    "graph_update": ours_alone,
}


def workload(op: str, dtype: str, *shape_and_axes: Shape) -> Workload:
    torch.cuda.empty_cache()
    cp.get_default_memory_pool().free_all_blocks()
    return OPERATIONS[op](dtype, *shape_and_axes)


if __name__ == "__main__":
    time_file(sys.argv[1], workload, wait)
