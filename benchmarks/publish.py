"""`python -m benchmarks.publish RESULTS.json CHART.svg` prints a run's table in Markdown, and draws its ratios."""

import json
import math
import sys
from html import escape
from pathlib import Path
from typing import Any

from benchmarks.report import rate

LEFT, WIDTH, TOP, LINE = 230, 500, 46, 22
LOWEST, HIGHEST = 0.25, 64
COLOURS = {True: "#2a7f62", False: "#c8553d", None: "#8a8f98"}


def to_markdown(rows: list[dict[str, Any]]) -> str:
    lines = ["| Work | worldstore | Peer | Its rate | Ratio | Target |", "| --- | ---: | --- | ---: | ---: | ---: |"]
    # Those against other stores come before those against worldstore itself.
    for row in sorted(rows, key=lambda row: row["peers"][0]["name"].startswith("worldstore")):
        target = "" if row["target"] is None else f"{row['target']:.2g}x{', **missed**' * (row['met'] is False)}"
        ratio = "" if row["ratio"] is None else f"{rate(row['ratio'])}x"
        first, *others = sorted(row["peers"], key=lambda peer: peer["name"] != row["ratio_to"])
        cells = [row["description"], _rate(row["worldstore"]), first["name"], _rate(first), ratio, target]
        lines += [f"| {' | '.join(cells)} |", *(f"| | | {peer['name']} | {_rate(peer)} | | |" for peer in others)]
    return "\n".join(lines)


def _rate(side: dict[str, Any]) -> str:
    if side["median"] is None:
        return "Not measured"
    return rate(side["median"]) + ("" if side["p99_ms"] is None else f", p99 {rate(side['p99_ms'])} ms")


def to_chart(rows: list[dict[str, Any]]) -> str:
    rows = sorted((row for row in rows if row["ratio"] is not None), key=lambda row: -row["ratio"])
    bottom = TOP + LINE * len(rows)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 60}" height="{bottom + 12}"'
        ' font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>',
        '<text x="8" y="16">worldstore\'s rate over its peer\'s. A black mark is the target, and red misses it.</text>',
    ]
    for power in range(int(math.log2(LOWEST)), int(math.log2(HIGHEST)) + 1):
        x = _x(2**power)
        parts.append(f'<path d="M{x} {TOP - 4}V{bottom}" stroke="{"#ddd" if power else "#555"}"/>')
        parts.append(f'<text x="{x}" y="{TOP - 8}" text-anchor="middle">{2**power:g}x</text>')
    for at, row in enumerate(rows):
        y, (start, end) = TOP + LINE * at, sorted((_x(1), _x(row["ratio"])))
        marks = [] if row["target"] is None else [_x(row["target"])]
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{escape(row["name"])}</text>',
            f'<rect x="{start}" y="{y + 3}" width="{max(end - start, 2)}" height="14" fill="{COLOURS[row["met"]]}"/>',
            *(f'<path d="M{x} {y + 1}v18" stroke="black" stroke-width="2"/>' for x in marks),
            f'<text x="{max([end, *marks]) + 6}" y="{y + 14}">{rate(row["ratio"])}x</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def _x(ratio: float) -> int:
    return LEFT + round(WIDTH * math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST, HIGHEST / LOWEST))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    workloads = json.loads(Path(sys.argv[1]).read_text())["workloads"]
    Path(sys.argv[2]).write_text(to_chart(workloads))
    print(to_markdown(workloads))
