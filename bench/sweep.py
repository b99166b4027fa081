"""Times ndcuda on random workloads, and prints the worst first.

Usage, beside `bench`: python3 sweep.py SEED [--count N] [--largest BYTES] [--scaling | --list]
docs/performance.md defines the workloads and the method.
"""

import argparse
import json
import math
import random
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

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
# Those that can be called on `DynArray`s and host arrays too.
CALLS = [op for op in OPERATIONS if op not in ["permute", "transpose", "stencil", "upload", "download"]]
ALONG_AN_AXIS = dict(sum=1, max=1, argmax=1, running_sum=2, take=2, concatenate=4)
BUILT_IN = ALONG_AN_AXIS | dict(cast=2, less=1, where=3, nonzero=2, masked=2, full=1)
OPERATIONS |= {op: (["u8", *FLOATS], range(1, 7), times) for op, times in BUILT_IN.items()}
FROM_PYTHON = dict(row_sum=OPERATIONS["row_sum"], col_sum=OPERATIONS["col_sum"], smooth=OPERATIONS["ewma"])
FROM_PYTHON["halve"] = (["f32"], range(1, 7), 2)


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


def sized(rng: random.Random, op: str, largest: float, least: float, python: bool = False) -> list[str]:
    """The words of a workload in C order."""
    dtypes, ranks, times = (FROM_PYTHON if python else OPERATIONS)[op]
    dtype, rank = rng.choice(dtypes), rng.choice(ranks)
    # These make 4 or 8 bytes of each one.
    times += 7 * (dtype == "u8" and op in ["running_sum", "cast", "nonzero", "masked"])
    count = least * (largest / least) ** rng.random() / times / SIZES[dtype]
    # A plain body has one thread a row, so `ewma` needs many rows.
    side, row = rng.randint(2, 8), [int(2 ** rng.uniform(1, 12))]
    core = dict(matmul=[side, side], cross=[3], median=[2 * side - 1], ewma=row, smooth=row).get(op, [])
    shape = extents(rng, rank - len(core), count / math.prod(core)) + core
    words = [op, dtype, "x".join(str(max(extent, 3 if op == "stencil" else 1)) for extent in shape)]
    if op == "permute" or op in ALONG_AN_AXIS:
        words.append(",".join(map(str, rng.sample(range(rank), rank if op == "permute" else 1))))
    return words


def workload(rng: random.Random, largest: float, python: bool = False) -> str:
    op = rng.choice(list(FROM_PYTHON if python else OPERATIONS))
    words = sized(rng, op, largest, min(largest, rng.choice([1e3, LARGE_BYTES])), python)
    if not python and not words[1].startswith("rec") and op not in ["upload", "full"] and rng.random() < 0.4:
        words.append(rng.choice(["fortran", "reversed", "stepped"]))
    if not python and op in CALLS and rng.random() < 0.3:
        words.append(rng.choice(["dyn", "host", "ndarray"]))
    return " ".join(words)


def time(program: list[str], lines: list[str]) -> list[dict[str, Any]]:
    run = subprocess.run([*program, "/dev/stdin"], input="\n".join(lines), text=True, stdout=subprocess.PIPE)
    return [json.loads(line) for line in run.stdout.splitlines()]


def print_scaling(rng: random.Random, bench: list[str], largest: float) -> bool:
    """Times each operation on a tenth of `largest`, and on ten times as many indices of the longest loop axis."""
    print("Time  Memory, for ten times the bytes")
    complete = True
    for op in OPERATIONS:
        _, dtype, shape, *axes = sized(rng, op, largest / 10, largest / 10)
        larger = list(map(int, shape.split("x")))
        larger[larger.index(max(larger[: -1 if op == "ewma" else None]))] *= 10
        lines = [" ".join([op, dtype, shape, *axes]) for shape in [shape, "x".join(map(str, larger))]]
        if len(rows := time(bench, lines)) == 2:
            print(*(f"{rows[1][key] / rows[0][key]:5.1f} " for key in ["seconds", "memory"]), lines[0])
        complete &= len(rows) == 2
    return complete


def is_compute_bound(line: str) -> bool:
    op, dtype, *_ = line.split()
    return op == "median" or (op in ["wave", "softmax"] and dtype == "f64")


def main() -> None:
    parser = argparse.ArgumentParser(description="Times ndcuda on random workloads, and prints the worst first.")
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--largest", type=float, default=1e10, help="the most bytes that a workload moves")
    parser.add_argument("--scaling", action="store_true", help="compare a tenth of that with all of it")
    parser.add_argument("--list", action="store_true", help="only print the workloads")
    options = parser.parse_args()
    rng, here = random.Random(options.seed), Path(__file__).parent
    bench = [str(here / "bench")]
    if options.scaling:
        raise SystemExit(not print_scaling(rng, bench, options.largest))
    lines = ["copy f32 268435456", *(workload(rng, options.largest) for _ in range(options.count))]
    if options.list:
        return print(*lines, sep="\n")
    python = [workload(rng, options.largest, python=True) for _ in range(options.count // 15)]
    copy, *rows = time(bench, lines) + time([sys.executable, str(here / "from_python.py")], python)

    groups: dict[str, list[tuple[float, str]]] = {}
    for row in rows:
        line, rate = row["workload"] + " python" * (row["impl"] == "ndcuda-python"), row["bytes"] / row["seconds"]
        if row["bytes"] < LARGE_BYTES:
            group, figure = "Small, µs", -1e6 * row["seconds"]
        elif line.split()[0] in TRANSFERS or line.endswith(("host", "ndarray")):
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
    raise SystemExit(1 + len(rows) < len(lines) + len(python))


if __name__ == "__main__":
    main()
