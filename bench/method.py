"""The timing method, as `src/timing.rs` has it, and the lines that go in and out."""

import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from typing import TypeAlias

Shape: TypeAlias = tuple[int, ...]
Call: TypeAlias = Callable[[], object]
Peers: TypeAlias = dict[str, Call]
# The bytes that one call moves, and each peer's call.
Workload: TypeAlias = tuple[int, Peers]
# Waits for the device, given the last call's result.
Wait: TypeAlias = Callable[[object], object]


def seconds(call: Call, wait: Wait) -> float:
    def batch(n: int) -> float:
        start = time.perf_counter()
        for _ in range(n):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / n

    batch(1)
    batch(1)
    n = max(1, min(2000, int(0.01 / batch(1))))
    return statistics.median(batch(n) for _ in range(5))


def time_line(line: str, workload: Callable[..., Workload], wait: Wait) -> None:
    op, dtype, *rest = line.split()
    numbers = [tuple(map(int, re.split("[x,]", word))) for word in rest if not word.isalpha()]
    nbytes, peers = workload(op, dtype, *numbers, **{word: True for word in rest if word.isalpha()})
    for peer, call in peers.items():
        try:
            print(json.dumps(dict(workload=line, impl=peer, seconds=seconds(call, wait), bytes=nbytes)), flush=True)
        except Exception as error:
            print(f"{line}: {peer} failed: {type(error).__name__}: {str(error)[:100]}", file=sys.stderr)


def time_file(path: str, workload: Callable[..., Workload], wait: Wait) -> None:
    """Prints a result for each peer of `workload(op, dtype, shape[, axes], **words)`, on each line of the file."""
    with open(path, encoding="utf-8-sig") as file:
        lines = [" ".join(text.split("#")[0].split()) for text in file]
    for line in filter(None, lines):
        try:
            time_line(line, workload, wait)
        except Exception as error:
            print(f"{line}: set-up failed: {type(error).__name__}: {str(error)[:200]}", file=sys.stderr)
