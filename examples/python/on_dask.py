"""Runs a Rust gufunc over a chunked array, on a Dask cluster of two worker processes."""

import dask.array as da
import numpy as np
import series
from distributed import Client, LocalCluster


def main() -> None:
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        # Each chunk holds whole rows. The gufunc travels to the workers by name, so each must be able to import it.
        x = da.random.default_rng(1).random((4000, 500), chunks=(250, 500))
        totals = da.apply_gufunc(series.total, series.total.signature, x, output_dtypes=x.dtype)
        np.testing.assert_allclose(totals.compute(), x.compute().sum(axis=1), rtol=1e-12)

        # Dask places the chunks as it likes, so ask each worker directly.
        answers = client.run(lambda total: float(total(np.arange(5.0))), series.total)
        assert list(answers.values()) == [10, 10], "both workers run the gufunc"
        print(f"Summed {len(totals)} rows in {totals.npartitions} chunks on {len(cluster.workers)} workers")


if __name__ == "__main__":
    main()
