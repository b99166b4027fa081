"""Prints random chains of views with NumPy's results, a JSON line each, for `suite/views.rs`."""

import json
import random

import numpy as np

rng = random.Random(1)


def random_item(extent):
    def bound():
        return rng.choice([None, None, rng.randint(-extent - 2, extent + 2)])

    if rng.random() < 0.2:
        return rng.randint(-extent - 1, extent)
    return [bound(), bound(), rng.choice([None, None, 1, 2, 3, -1, -1, -2, -3])]


def random_factors(size):
    factors = []
    while size > 1 and len(factors) < 3:
        factors.append(rng.choice([k for k in range(1, size + 1) if size % k == 0]))
        size //= factors[-1]
    factors.append(size)
    if rng.random() < 0.3:
        factors[rng.randrange(len(factors))] = rng.choice([-1, -1, -1, 5])
    return factors


def random_step(a):
    """A step, and the function that applies it."""
    axis = rng.randint(-a.ndim - 1, a.ndim)
    order = rng.choice("CFA")
    items = [random_item(extent) for extent in a.shape[: rng.randint(0, a.ndim)]]
    if rng.random() < 0.15:
        items.insert(rng.randint(0, len(items)), None)
    key = (*(slice(*item) if isinstance(item, list) else item for item in items), ...)
    axes = [k - a.ndim * rng.randint(0, 1) for k in rng.sample(range(a.ndim), a.ndim)]
    shape = random_factors(a.size)
    wider = [2] * rng.randint(0, 1) + [rng.randint(0, 3) if n == 1 else n for n in a.shape]
    steps = [
        *[(["slice", items], lambda: a[key])] * 5,
        *[(["permute", axes], lambda: a.transpose(axes))] * 2,
        *[(["reshape", shape, order], lambda: a.reshape(shape, order=order))] * 4,
        (["ravel", order], lambda: a.ravel(order)),
        (["broadcast_to", wider], lambda: np.broadcast_to(a, wider)),
        (["expand_dims", axis], lambda: np.expand_dims(a, axis)),
        (["squeeze"], a.squeeze),
        (["transpose"], a.transpose),
    ]
    if a.ndim:  # NumPy lets a zero-dimensional array get away with axes 0 and -1.
        steps += [(["flip", axis], lambda: np.flip(a, axis)), (["squeeze_axis", axis], lambda: a.squeeze(axis))]
    return rng.choice(steps)


def random_case():
    start = [rng.choice([1, 2, 3, 4, 4, 6, 6]) for _ in range(rng.randint(1, 4))]
    a = base = np.arange(np.prod(start), dtype=np.int32).reshape(start)
    case = {"start": start, "steps": []}
    for _ in range(rng.randint(1, 4)):
        step, apply = random_step(a)
        case["steps"].append(step)
        try:
            a = apply()
        except (IndexError, ValueError):
            return case
    return case | {
        "shape": a.shape,
        "strides": [stride for extent, stride in zip(a.shape, a.strides, strict=True) if extent > 1 and a.size],
        "c": a.flags.c_contiguous,
        "f": a.flags.f_contiguous,
        "shares": np.shares_memory(a, base),
        "checksum": sum(k * k * (int(value) + 1) for k, value in enumerate(a.flat, 1)),
    }


for _ in range(1000):
    print(json.dumps(random_case(), separators=(",", ":")))
