"""The module `series` of `examples/python`, on NumPy arrays."""

import gc
import pickle
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import series
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Copying(OnlyDLPack):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda **options: array.__dlpack__(copy=True, **options)


class Described(OnlyDLPack):
    def __init__(self, array, **entries):
        super().__init__(array)
        self.__array_interface__ = array.__array_interface__ | entries


class Gufuncs(unittest.TestCase):
    def test_any_layout_and_overload(self):
        for x in [X, X.astype(np.float64), X.T, X[::-1, :, ::-2], np.broadcast_to(X[0, 0], (5, 4)), X[0, 0], X[:0]]:
            for given in [x, OnlyDLPack(x)]:
                result = series.total(given)
                self.assertIsInstance(result, np.ndarray)
                assert_array_equal(result, x.sum(-1), strict=True)

    def test_core_axes(self):
        assert_array_equal(series.total(X, axis=1), X.sum(1))
        assert_array_equal(series.total(X, axes=[(0,), ()]), X.sum(0))
        assert_array_equal(series.total(X, axes=[1]), X.sum(1))

    def test_named_devices(self):
        for device in ["auto", "cpu", "simulator"]:
            assert_array_equal(series.total(X, device=device), X.sum(-1), strict=True)

    def test_scalars_broadcast(self):
        x = np.float32([0, 8, 0])
        for rate in [0.5, np.float32(0.5), np.array(0.5, np.float32)]:
            assert_array_equal(series.smooth(x, rate), [0, 4, 2])
        assert_array_equal(series.smooth(x, np.float32([1, 0.25])), [[0, 8, 0], [0, 2, 1.5]])

    def test_numpy_scalars_outlive_their_interfaces(self):
        out = np.empty(3, np.float32)
        assert_array_equal(series.halve(np.float32(6), out=out), [3, 3, 3])
        assert_array_equal(series.halve(np.float32(6)), 3)

    def test_scalars_alone_lose_nothing(self):
        assert_array_equal(series.halve(257.0), np.float32(128.5), strict=True)

    def test_other_forms_of_the_interface(self):
        assert_array_equal(series.total(Described(X, data=X.tobytes())), X.sum(-1))
        # This is how CuPy describes a type that only DLPack can name.
        assert_array_equal(series.total(Described(X, typestr="<V4", descr=[("", "<V4")])), X.sum(-1))

    def test_dlpack_export(self):
        ours = series.halve(X).base
        assert_array_equal(np.from_dlpack(ours), X / 2)
        self.assertTrue(np.shares_memory(np.from_dlpack(ours), np.asarray(ours)))

    def test_records_and_several_outputs(self):
        low, high = series.extremes(np.float32([[3, 1, 2], [0, 5, 9]]))
        self.assertEqual(low.dtype, np.dtype([("value", "f4"), ("at", "i8")], align=True))
        self.assertEqual((low.tolist(), high.tolist()), ([(1, 1), (0, 0)], [(3, 0), (9, 2)]))

    def test_fields_with_numpys_names(self):
        records = series.signed(np.int64([-7, 9]))
        gc.collect()
        self.assertEqual((records.dtype, records.tolist()), (np.dtype("i1, i8", align=True), [(-1, -7), (1, 9)]))
        named = np.dtype(list(zip(np.array(["f0", "f1"]), ["i1", "i8"], strict=True)), align=True)
        assert_array_equal(series.sign_of(records.view(named)), [-1, 1])
        # A record scalar is a view, which newer NumPy lends only for reading.
        if records[0].__array_interface__["data"][1]:
            self.assertRaisesRegex(ValueError, "read-only", series.signed, 5, out=records[0])
        else:
            series.signed(5, out=records[0])
            self.assertEqual(records.tolist(), [(1, 5), (1, 9)])

    def test_out_may_overlap_an_input(self):
        x = np.arange(1000, dtype=np.float32)
        out = x[::-1]
        self.assertIs(series.halve(x, out=out), out)
        assert_array_equal(x, np.arange(1000)[::-1] / 2)

    def test_results_own_their_memory(self):
        part = series.halve(X)[1]
        gc.collect()
        series.halve(X + 1)
        assert_array_equal(part, X[1] / 2)

    def test_errors_name_the_cause(self):
        frozen = np.zeros((2, 3), np.float32)
        frozen.flags.writeable = False
        for kind, cause, call in [
            (TypeError, "i32", lambda: series.total(X.astype(np.int32))),
            (TypeError, "byte order", lambda: series.total(X.astype(">f4"))),
            (TypeError, "not list", lambda: series.total([1.0])),
            (TypeError, "objects", lambda: series.total(X.astype(object))),
            (TypeError, "f64", lambda: series.total(X, out=np.zeros((2, 3)))),
            (ValueError, "mask", lambda: series.total(np.ma.masked_greater(X, 3))),
            (ValueError, "mask", lambda: series.total(Described(X, mask=X > 3))),
            (TypeError, "f64", lambda: series.halve(np.float64(1))),
            (ValueError, "read-only", lambda: series.total(X, out=Copying(frozen.copy()))),
            (ValueError, "read-only", lambda: series.total(X, out=frozen)),
            (ValueError, "read-only", lambda: series.total(X, out=OnlyDLPack(frozen))),
            (ValueError, '"gpu": use auto, cuda', lambda: series.total(X, device="gpu")),
            (ValueError, "read-only", lambda: series.total(X[0, 0], out=np.float32(0))),
            (ValueError, "does not fit in i64", lambda: series.signed(-(2**63) - 1)),
            (ValueError, "3 in `x`.* 7 in `rate`", lambda: series.smooth(X, np.ones(7, np.float32))),
            (RuntimeError, r"kernels\.rs:\d+.*empty", lambda: series.extremes(X[:, :, :0])),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause):
                call()
        assert_array_equal(series.total(X), X.sum(-1))

    def test_pickles_by_name(self):
        self.assertIs(pickle.loads(pickle.dumps(series.total)), series.total)
        self.assertIs(pickle.loads(pickle.dumps(series.push)), series.push)

    def test_threads(self):
        arrays = [np.random.default_rng(seed).random((50, 700)) for seed in range(16)]
        with ThreadPoolExecutor(4) as pool:
            assert_allclose(list(pool.map(series.total, arrays)), np.sum(arrays, -1), rtol=1e-12)


class Kernels(unittest.TestCase):
    def test_launch_writes_in_place(self):
        x = np.zeros(8, np.float32)
        series.push[2, 2](x[::2], 1)
        series.push[(1, 1), (4, 1), 0, 16](x[::2], 2)
        assert_array_equal(x, [3, 0] * 4)

    def test_errors_leave_the_array(self):
        x = np.zeros(4, np.float32)
        for kind, cause, call in [
            (RuntimeError, "the len is 4 but the index is 4", lambda: series.push[1, 5](x, 1)),
            (ValueError, "f32", lambda: series.push[1, 4](x, np.complex64(1 + 2j))),
            (TypeError, "expected 2 arguments, not 1", lambda: series.push[1, 4](x)),
            (TypeError, "f64", lambda: series.push[1, 4](np.zeros(4), 1)),
            (ValueError, "stream", lambda: series.push[1, 4, 7](x, 1)),
            (RuntimeError, "races with", lambda: series.race[1, 2](x, device="simulator")),
            (ValueError, "1024", lambda: series.push[1, 2000](x, 1)),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause):
                call()
        assert_array_equal(x, 0)
