"""Prints random gufunc calls with NumPy's results, a JSON line each, for `suite/signatures.rs`."""

import json
import random

import numpy as np
from numpy._core import _umath_tests

rng = random.Random(2)

# Each gufunc, with the core dimensions of its inputs and then its outputs.
GUFUNCS = {
    "matmul": (np.matmul, ["nk", "km", "nm"]),
    "matvec": (np.matvec, ["mn", "n", "m"]),
    "vecdot": (np.vecdot, ["n", "n", ""]),
    "cross": (_umath_tests.cross1d, ["3", "3", "3"]),
    "cumsum": (_umath_tests.cumsum, ["n", "n"]),
    "divmod": (np.divmod, ["", "", "", ""]),
}


def values(shape, seed):
    return (np.arange(np.prod(shape, dtype=int), dtype=np.int64).reshape(shape) * (seed + 3) + seed) % 11 + 1


def random_shape(loops, core, extents, is_output):
    """A shape that usually fits."""
    if not is_output or rng.random() < 0.15:
        loops = [extent if rng.random() < 0.7 else 1 for extent in loops[rng.choice([0, 0, 1, 2]) :]]
    shape = [*loops, *(extents[dim] for dim in core)]
    if shape and rng.random() < 0.06:
        shape[rng.randrange(len(shape))] = rng.randint(0, 4)
    if rng.random() < 0.08:
        shape = shape[rng.randint(1, 4) :]
    return shape


def scatter_core(shape, rank, axis):
    """Moves the last `rank` axes to random places, or to `axis`."""
    if len(shape) < rank or (rank and axis is not None and not -len(shape) <= axis < len(shape)):
        return shape, list(range(rank))
    places = rng.sample(range(len(shape)), rank) if axis is None or rank > 1 else [axis][:rank]
    return list(np.moveaxis(np.empty(shape), range(len(shape) - rank, len(shape)), places).shape), places


def random_case():
    name = rng.choice(["matmul", *GUFUNCS])
    gufunc, cores = GUFUNCS[name]
    loops = [rng.choice([0, 1, 2, 2, 3, 3, 5]) for _ in range(rng.randint(0, 3))]
    extents = {dim: rng.choice([0, 1, 2, 2, 3, 4, 4]) for dim in "nkm"} | {"3": 3}
    if name == "matmul" and rng.random() < 0.3:
        cores, loops = rng.choice([["k", "km", "m"], ["nk", "k", "n"], ["k", "k", ""]]), loops[:1]
    shapes = [random_shape(loops, core, extents, k >= gufunc.nin) for k, core in enumerate(cores)]
    options = {}
    if name != "divmod" and rng.random() < 0.35:
        axis = rng.randint(-2, 2) if name in ("vecdot", "cumsum", "matvec") and rng.random() < 0.5 else None
        shapes, axes = zip(
            *(scatter_core(shape, len(core), axis) for shape, core in zip(shapes, cores, strict=True)), strict=True
        )
        options = {"axes": [tuple(places) for places in axes]} if axis is None else {"axis": axis}

    case = {"gufunc": name, "inputs": shapes[: gufunc.nin], **options}
    if rng.random() < 0.4:
        case["outputs"] = shapes[gufunc.nin :]
        options["out"] = tuple(np.zeros(shape, np.int64) for shape in case["outputs"])
    try:
        results = gufunc(*(values(shape, k) for k, shape in enumerate(case["inputs"])), **options)
    except (TypeError, ValueError):
        return case
    results = [np.asarray(result) for result in (results if gufunc.nout > 1 else [results])]
    case["results"] = [[r.shape, sum(k * k * int(value) for k, value in enumerate(r.flat, 1))] for r in results]
    return case


print(*dict.fromkeys(json.dumps(random_case(), separators=(",", ":")) for _ in range(2800)), sep="\n")
