"""Draws benchmark results as shares of a copy's speed. Usage: python3 chart.py FILE.jsonl... > chart.svg"""

import sys
from html import escape

from table import PEERS, first_copy_rate, is_memory_bound, load

LEFT, TOP, LINE, FULL = 270, 56, 15, 500
COLOURS = ["#009e73", "#e69f00", "#d55e00", "#000000", "#cc79a7", "#777777"]
OURS = "#9ecae9"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y + 4}" text-anchor="{anchor}">{escape(words)}</text>'


def dot(x: float, y: float, colour: str) -> str:
    return f'<circle cx="{x:.0f}" cy="{y}" r="3.5" fill="{colour}"/>'


def bar(x: float, y: float, width: float) -> str:
    return f'<rect x="{x}" y="{y - 5}" width="{width:.0f}" height="11" fill="{OURS}"/>'


def main() -> None:
    times, sizes = load(sys.argv[1:])
    copy_rate = first_copy_rate(times, sizes)
    if copy_rate is None:
        return print("There is no chart without a `copy` workload.", file=sys.stderr)
    rows = {name: row for name, row in times.items() if "ndcuda" in row and is_memory_bound(name, sizes[name])}
    peers = dict(zip((peer for peer in PEERS if any(peer in row for row in rows.values())), COLOURS, strict=False))
    bottom = TOP + LINE * len(rows)

    shapes = [
        text(LEFT - 8, 16, "Share of a device copy's speed", "end"),
        bar(LEFT, 16, 16),
        text(LEFT + 20, 16, "ndcuda"),
    ]
    for place, (peer, colour) in enumerate(peers.items(), 1):
        shapes += [dot(LEFT + 10 + 76 * place, 16, colour), text(LEFT + 18 + 76 * place, 16, peer)]
    for percent in range(0, 101, 25):
        x = LEFT + FULL * percent // 100
        shapes += [f'<path d="M{x} {TOP - 10}V{bottom}" stroke="#ddd"/>', text(x, TOP - 18, f"{percent}%", "middle")]
    for place, (name, row) in enumerate(rows.items()):
        y, lengths = TOP + LINE * place, {impl: FULL * sizes[name] / row[impl] / copy_rate for impl in row}
        shapes += [text(LEFT - 8, y, name, "end"), bar(LEFT, y, lengths["ndcuda"])]
        shapes += [dot(LEFT + lengths[peer], y, colour) for peer, colour in peers.items() if peer in row]

    size = f'width="{LEFT + FULL + 50}" height="{bottom + 6}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">')
    print(f'<rect {size} fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
