"""The module `series` of `examples/python`, on the arrays of CuPy, PyTorch, Numba and JAX. It needs them all."""

import gc
import os
import unittest

import cupy as cp
import jax
import numpy as np
import series
import torch
from numpy.testing import assert_array_equal

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
np.row_stack = np.vstack  # numba-cuda 0.30 needs this alias, which NumPy 2.5 removed.

from numba import cuda  # noqa: E402

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
UPLOADS = dict(cupy=cp.asarray, torch=lambda x: torch.from_numpy(x).cuda(), numba=cuda.to_device, jax=jax.device_put)
FILL_LATE = cp.RawKernel(
    """extern "C" __global__ void fill_late(float* x) {
        for (long long start = clock64(); clock64() - start < 100000000;) {}
        x[threadIdx.x] = 6;
    }""",
    "fill_late",
)


class Arrays(unittest.TestCase):
    def test_every_library_in(self):
        for name, upload in UPLOADS.items():
            with self.subTest(name):
                assert_array_equal(series.total(upload(X)).numpy(), X.sum(-1), strict=True)
                assert_array_equal(series.total(upload(X)[:, 1:, ::2]).numpy(), X[:, 1:, ::2].sum(-1))
                assert_array_equal(series.total(upload(X[:0])).numpy(), X[:0].sum(-1))
        assert_array_equal(series.halve(cp.asarray(X)[::-1].T).numpy(), X[::-1].T / 2)

    def test_every_library_out_shares_the_memory(self):
        result = series.halve(cp.asarray(X))
        address = result.__cuda_array_interface__["data"][0]
        views = [cp.asarray(result), cp.from_dlpack(result), torch.from_dlpack(result), cuda.as_cuda_array(result)]
        self.assertEqual([view.__cuda_array_interface__["data"][0] for view in views], [address] * 4)
        assert_array_equal(jax.dlpack.from_dlpack(result), X / 2)
        del result
        gc.collect()
        series.halve(cp.asarray(X + 1))
        for view in views:
            assert_array_equal(cp.asarray(view).get(), X / 2)

    def test_a_lazily_negated_tensor_is_refused(self):
        x = torch.ones(3, dtype=torch.complex64, device="cuda").conj().imag
        with self.assertRaisesRegex(ValueError, "resolve_neg"):
            series.total(x)
        assert_array_equal(series.total(x.resolve_neg()).numpy(), 0)

    def test_a_stream_that_is_being_captured_is_refused(self):
        x = cp.ones(3, "float32")
        with cp.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            with self.assertRaisesRegex(RuntimeError, "capturing"):
                series.total(x)
            stream.end_capture()
        assert_array_equal(series.total(x).numpy(), 3)

    def test_writes_in_place(self):
        for name in ["cupy", "torch", "numba"]:
            with self.subTest(name):
                x = UPLOADS[name](np.zeros(6, np.float32))
                series.push[2, 3](x, 4)
                series.halve(x, out=x)
                assert_array_equal(cp.asarray(x).get(), 2)
        with self.assertRaisesRegex(ValueError, "read-only"):
            series.push[1, 1](jax.numpy.zeros(1, "float32"), 1)

    def test_bfloat16(self):
        x = torch.arange(8, device="cuda", dtype=torch.bfloat16)
        self.assertTrue(torch.equal(torch.from_dlpack(series.halve(x)), x / 2))

    def test_results_feed_calls(self):
        assert_array_equal(series.total(series.halve(cp.asarray(X))).numpy(), X.sum(-1) / 2)
        low, _ = series.extremes(cp.asarray([[3, 1, 2]], np.float32))
        self.assertEqual(low.numpy().tolist(), [(1, 1)])
        with self.assertRaisesRegex(TypeError, "numpy"):
            np.asarray(low)

    def test_a_failure_leaves_the_context_working(self):
        x = cp.zeros(4, np.float32)
        with self.assertRaisesRegex(RuntimeError, "the len is 4 but the index is 4"):
            series.push[1, 5](x, 1)
        with self.assertRaisesRegex(RuntimeError, "empty"):
            cp.asarray(series.extremes(x[:0])[0])
        self.assertEqual(cp.arange(4).sum(), 6)

    def test_memory_is_returned(self):
        def churn(times):
            for _ in range(times):
                torch.from_dlpack(series.halve(x))
                series.halve(x).__dlpack__()
            cp.cuda.runtime.deviceSynchronize()
            return cp.cuda.runtime.memGetInfo()[0]

        x = cp.zeros(1 << 24, np.float32)
        self.assertLess(churn(3) - churn(50), 4 * x.nbytes)


class Streams(unittest.TestCase):
    def setUp(self):
        series.halve(cp.zeros(32, np.float32)).numpy()
        FILL_LATE((1,), (32,), (cp.zeros(32, np.float32),))
        cp.cuda.runtime.deviceSynchronize()

    def test_waits_for_cupy(self):
        for stream in [cp.cuda.Stream.null, cp.cuda.Stream(non_blocking=True)]:
            with stream:
                x = cp.zeros(32, np.float32)
                FILL_LATE((1,), (32,), (x,))
                assert_array_equal(series.halve(x).numpy(), 3)

    def test_waits_for_torch(self):
        for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]:
            with torch.cuda.stream(stream):
                x = torch.zeros(32, device="cuda")
                torch.cuda._sleep(100_000_000)
                x += 6
                assert_array_equal(series.halve(x).numpy(), 3)

    def test_waits_for_jax(self):
        x = jax.numpy.ones((4096, 4096), "float32")
        for _ in range(3):
            assert_array_equal(series.total((x @ x @ x @ x) / 4096.0**3).numpy(), 4096)

    def test_host_pieces_wait_too(self):
        rows = np.tile(np.float32([0, 1]), (32, 1 << 20, 1)).swapaxes(0, 1)
        series.smooth(rows, cp.zeros(32, np.float32))
        with cp.cuda.Stream(non_blocking=True):
            rates = cp.zeros(32, np.float32)
            FILL_LATE((1,), (32,), (rates,))
            assert_array_equal(series.smooth(rows, rates).numpy()[..., 1], 6)

    def test_waits_for_those_who_share_a_result(self):
        for read in [
            lambda r: r.numpy(),
            lambda r: series.smooth(r, 1).numpy(),
            lambda r: np.from_dlpack(r, device="cpu"),
        ]:
            with cp.cuda.Stream(non_blocking=True):
                result = series.halve(cp.zeros(32, np.float32))
                shared = cp.asarray(result)
                FILL_LATE((1,), (32,), (shared,))
                assert_array_equal(read(result), 6)

    def test_later_writes_wait_for_us(self):
        with cp.cuda.Stream(non_blocking=True):
            x = cp.full(1 << 20, 2, np.float32)
            result = series.smooth(x, 1)  # One thread, so it is slow.
            x[:] = 0
            assert_array_equal(result.numpy(), 2)
