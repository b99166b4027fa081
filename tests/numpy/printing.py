"""Prints random arrays with NumPy's text for them, a JSON line each, for `suite/printing.rs`."""

import io
import json

import numpy as np

rng = np.random.default_rng(1)
SHAPES = [(), (), (1,), (5,), (0, 3), (30,), (2, 3), (2, 2, 3), (3, 19)]
RECORDS = [[("id", "i4"), ("mass", "f8")], [("ok", "?"), ("at", "f4", 2), ("name", "U3")], [("only", [("x", "u1")])]]
LARGE = [[("row", "u1", 1001)], [("grid", "i1", (3, 7, 50)), ("id", "u1")]]


def floats(shape):
    values = np.round(rng.normal(size=shape), rng.choice([0, 1, 3, 15])) * 10.0 ** rng.choice(
        [0, 0, 0, 2, 4, 7, -3, -6, 20]
    )
    special = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], size=shape)
    return np.where(rng.random(shape) < rng.choice([0, 0, 0.2]), special, values)


def random_array(shape, dtype):
    array = np.zeros(shape, dtype)
    if array.dtype.names:
        for name in array.dtype.names:
            array[name] = random_array(array[name].shape, array[name].dtype)
    elif array.dtype.kind == "c":
        array.real, array.imag = floats(shape), floats(shape)
    elif array.dtype.kind == "f":
        array[...] = floats(shape)
    elif array.dtype.kind == "U":
        array[...] = rng.choice(["", "a", "né", "xyz", "a'b", '"', "'\"\\", "\t\x01"], size=shape)
    else:
        limit = 10 ** rng.integers(0, 12)
        array[...] = np.asarray(rng.integers(-limit, limit, size=shape)).astype(dtype)
    return array


with np.errstate(all="ignore"):
    for dtype in ["?", "u1", "i2", "i8", "u8", "U3", *RECORDS, *LARGE] + ["f2", "f4", "f8", "c8", "c16"] * 5:
        for shape in [(), (2,)] if dtype in LARGE else SHAPES:
            array, file = random_array(shape, dtype), io.BytesIO()
            np.save(file, array)
            print(json.dumps([file.getvalue().hex(), str(array)]))
