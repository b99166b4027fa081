"""Times ndcuda on random workloads, and prints the worst first.

Usage, beside `bench`: python3 sweep.py SEED [--count N] [--largest BYTES]
docs/performance.md defines the workloads and the method.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
from pathlib import Path

from table import LARGE_BYTES, TRANSFERS

SIZES = dict(u8=1, f16=2, f32=4, f64=8, c128=16, rec3=3, rec12=12, rec28=28)
NUMBERS, FLOATS = ["u8", "f16", "f32", "f64", "c128"], ["f32", "f64"]
# Each operation's element types, ranks, and the times that it moves its first operand's size.
OPERATIONS = dict(
    permute=(list(SIZES), range(1, 7), 2),
    transpose=(list(SIZES), [2], 2),
    add=(NUMBERS, range(1, 7), 3),
    add_row=(NUMBERS, range(2, 7), 2),
    add_t=(NUMBERS, [2], 3),
    wave=(FLOATS, range(1, 7), 2),
    stencil=(FLOATS, [2], 2),
    row_sum=(FLOATS, range(1, 7), 1),
    col_sum=(FLOATS, [2], 1),
    saxpy=(FLOATS, range(2, 7), 3),
    softmax=(FLOATS, range(1, 7), 2),
    cumsum=(FLOATS, range(1, 7), 2),
    matmul=(FLOATS, range(3, 7), 3),
    cross=(FLOATS, range(2, 7), 3),
    median=(FLOATS, range(2, 7), 1),
    ewma=(FLOATS, range(2, 7), 2),
    upload=(NUMBERS, range(1, 7), 1),
    download=(NUMBERS, range(1, 7), 1),
)


def extents(rng: random.Random, rank: int, count: float) -> list[int]:
    """About `count` elements, shared unevenly among prime, round and other extents."""
    shape, weights = [], [rng.random() ** 2 + 0.02 for _ in range(rank)]
    while weights:
        extent = max(1, round(count ** (weights[-1] / sum(weights))))
        weights.pop()
        if (kind := rng.random()) < 0.3:
            extent = 1 << extent.bit_length() - 1
        while kind > 0.7 and any(extent % k == 0 for k in range(2, math.isqrt(extent) + 1)):
            extent += 1
        shape.append(extent)
        count /= extent
    return shape


def workload(rng: random.Random, largest: float) -> str:
    op = rng.choice(list(OPERATIONS))
    dtypes, ranks, times = OPERATIONS[op]
    dtype, rank = rng.choice(dtypes), rng.choice(ranks)
    least = min(largest, rng.choice([1e3, LARGE_BYTES]))
    count = least * (largest / least) ** rng.random() / times / SIZES[dtype]
    side = rng.randint(2, 8)
    # A plain body has one thread a row, so `ewma` needs many rows.
    cores = dict(matmul=[side, side], cross=[3], median=[2 * side - 1], ewma=[int(2 ** rng.uniform(1, 12))])
    core = cores.get(op, [])
    shape = extents(rng, rank - len(core), count / math.prod(core)) + core
    words = [op, dtype, "x".join(str(max(extent, 3 if op == "stencil" else 1)) for extent in shape)]
    if op == "permute":
        words.append(",".join(map(str, rng.sample(range(rank), rank))))
    if not dtype.startswith("rec") and op != "upload" and rng.random() < 0.4:
        words.append(rng.choice(["fortran", "reversed", "stepped"]))
    return " ".join(words)


def is_compute_bound(line: str) -> bool:
    op, dtype, *_ = line.split()
    return op == "median" or (op in ["wave", "softmax"] and dtype == "f64")


def main() -> None:
    parser = argparse.ArgumentParser(description="Times ndcuda on random workloads, and prints the worst first.")
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--largest", type=float, default=1e10, help="the most bytes that a workload moves")
    options = parser.parse_args()
    rng = random.Random(options.seed)
    lines = ["copy f32 268435456", *(workload(rng, options.largest) for _ in range(options.count))]
    bench = [str(Path(__file__).with_name("bench")), "/dev/stdin"]
    run = subprocess.run(bench, input="\n".join(lines), text=True, stdout=subprocess.PIPE)
    copy, *rows = map(json.loads, run.stdout.splitlines())

    groups: dict[str, list[tuple[float, str]]] = {}
    for row in rows:
        line, rate = row["workload"], row["bytes"] / row["seconds"]
        if row["bytes"] < LARGE_BYTES:
            group, figure = "Small, µs", -1e6 * row["seconds"]
        elif line.split()[0] in TRANSFERS:
            group, figure = "Transfers, GB/s", rate / 1e9
        else:
            kind = "Compute" if is_compute_bound(line) else "Memory"
            group, figure = f"{kind}-bound, % of a copy", 100 * rate * copy["seconds"] / copy["bytes"]
        groups.setdefault(group, []).append((figure, line))
    for group, cases in groups.items():
        mean = statistics.geometric_mean(abs(figure) for figure, _ in cases)
        print(f"\n{group}: {mean:.1f} as the geometric mean of {len(cases)}")
        for figure, line in sorted(cases):
            print(f"{abs(figure):8.1f}  {line}")
    raise SystemExit(run.returncode)


if __name__ == "__main__":
    main()
