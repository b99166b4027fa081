"""Times the module `series` of `examples/python` on CuPy's arrays, and checks it against NumPy.

Usage: python3 from_python.py workloads.txt. The operations are `row_sum`, `col_sum`, `smooth` and `halve`.
"""

import sys
from functools import partial

import cupy as cp
import numpy as np
import series
from method import Shape, Workload, time_file


def workload(op: str, dtype: str, shape: Shape) -> Workload:
    cp.get_default_memory_pool().free_all_blocks()
    x = cp.random.random(shape, dict(f32=np.float32, f64=np.float64)[dtype])
    x = x.T if op == "col_sum" else x
    call = (
        partial(series.smooth, x, 0.5)
        if op == "smooth"
        else partial(series.halve if op == "halve" else series.total, x)
    )
    out, last = cp.asarray(call()), (-1,) * (x.ndim - 1)
    row = x[last].get().astype(np.float64)
    if op == "smooth":
        row = np.frompyfunc(lambda level, value: level + 0.5 * (value - level), 2, 1).accumulate(row).astype(float)
    np.testing.assert_allclose(out[last].get(), dict(smooth=row, halve=row / 2).get(op, row.sum()), rtol=1e-4)
    return x.nbytes + out.nbytes, {"ndcuda-python": call}


if __name__ == "__main__":
    time_file(sys.argv[1], workload, lambda result: cp.cuda.runtime.deviceSynchronize())
