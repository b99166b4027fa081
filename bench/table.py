"""Prints benchmark results as a Markdown table. Usage: python3 table.py FILE.jsonl...

With `ndcuda` rows in the input, it adds the ratio to the best peer, the share of a device copy's speed and each peer's
geometric mean. `ndcuda-plain` (sequential bodies, as in Numba), `ndcuda-python` (called from Python) and `driver` (a
bare driver call) have a column when present, and are not peers.
docs/performance.md defines the workloads, the timing method and the input.
"""

import json
import statistics
import sys
from collections.abc import Iterable
from typing import TypeAlias

PEERS = ["numba", "cupy", "torch", "inductor", "jax", "cublas", "numpy", "numba-parallel"]
OWN = ["ndcuda", "ndcuda-plain", "ndcuda-python", "driver"]
# Neither transfers nor small workloads are limited by the speed of device memory, so they are not compared with a copy.
TRANSFERS = {"upload", "download", "download_new", "host_saxpy"}
LARGE_BYTES = 100_000_000
# Below this, a figure is a time, and is left out of the means over peers.
SMALL_BYTES = 10_000_000
NOT_IN_MEANS = {"copy", "slice", "alloc", "first_result"}

Row: TypeAlias = dict[str, float]  # {impl: seconds}
Times: TypeAlias = dict[str, Row]  # {workload: row}
Sizes: TypeAlias = dict[str, int]  # {workload: bytes}


def load(paths: Iterable[str]) -> tuple[Times, Sizes]:
    """Returns {workload: {impl: seconds}} and {workload: bytes}."""
    times: Times = {}
    sizes: Sizes = {}
    for path in paths:
        with open(path) as file:
            for row in map(json.loads, file):
                times.setdefault(row["workload"], {})[row["impl"]] = row["seconds"]
                sizes.setdefault(row["workload"], row["bytes"])
    return times, sizes


def operation(workload: str) -> str:
    return workload.split()[0]


def figure(seconds: float | None, nbytes: int) -> str:
    if seconds is None:
        return ""
    if nbytes < SMALL_BYTES:
        unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
        return f"{seconds * scale:.3g} {unit}"
    rate = nbytes / seconds / 1e9
    return f"{rate:.0f}" if rate >= 100 else f"{rate:.1f}"


def over_best_peer(row: Row) -> str:
    best = min((row[peer] for peer in PEERS if peer in row), default=None)
    return f"{best / row['ndcuda']:.2f}x" if best and "ndcuda" in row else ""


def first_copy_rate(times: Times, sizes: Sizes) -> float | None:
    """The bytes a second of ndcuda's first `copy` row, if it has one."""
    for workload, row in times.items():
        if operation(workload) == "copy" and "ndcuda" in row:
            return sizes[workload] / row["ndcuda"]
    return None


def is_memory_bound(workload: str, nbytes: int) -> bool:
    return nbytes >= LARGE_BYTES and operation(workload) not in TRANSFERS


def of_copy(workload: str, row: Row, nbytes: int, copy_rate: float | None) -> str:
    if not copy_rate or "ndcuda" not in row or not is_memory_bound(workload, nbytes):
        return ""
    return f"{nbytes / row['ndcuda'] / copy_rate:.0%}"


def print_table(times: Times, sizes: Sizes) -> None:
    columns = [impl for impl in OWN + PEERS if any(impl in row for row in times.values())]
    ours = "ndcuda" in columns
    copy_rate = first_copy_rate(times, sizes)
    header = ["workload (GB/s unless marked)", *columns] + ["over best peer", "of copy"] * ours
    print("| " + " | ".join(header) + " |")
    print("|---" * len(header) + "|")
    for workload, row in times.items():
        cells = [figure(row.get(impl), sizes[workload]) for impl in columns]
        if ours:
            cells += [over_best_peer(row), of_copy(workload, row, sizes[workload], copy_rate)]
        print(f"| {workload} | " + " | ".join(cells) + " |")


def print_mean(label: str, times: Times, impl: str, peer: str) -> None:
    """Prints the geometric mean of `impl`'s speed over `peer`'s, if they have workloads in common."""
    shared = [w for w, row in times.items() if impl in row and peer in row and operation(w) not in NOT_IN_MEANS]
    counted = [w for w in shared if not (peer == "numba" and operation(w) == "transpose")]
    if counted:
        mean = statistics.geometric_mean(times[w][peer] / times[w][impl] for w in counted)
        note = "" if counted == shared else "; without transpose, which Numba recompiles on every call"
        print(f"- {label}: {mean:.2f}x (geometric mean of {len(counted)}{note})")


def main() -> None:
    times, sizes = load(sys.argv[1:])
    print_table(times, sizes)
    print()
    large = {workload: row for workload, row in times.items() if sizes[workload] >= SMALL_BYTES}
    for peer in PEERS:
        print_mean(f"large workloads, over {peer}", large, "ndcuda", peer)
    print_mean("ndcuda-plain over numba", times, "ndcuda-plain", "numba")


if __name__ == "__main__":
    main()
