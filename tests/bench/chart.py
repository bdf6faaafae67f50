#!/usr/bin/env python3
"""Draws results of bench.py as an SVG on standard output: each way's cost beside its peer's."""

import argparse
import json
from pathlib import Path
from xml.sax.saxutils import escape

WIDTH, LABELS, BARS, ROW = 760, 210, 400, 18
OURS, THEIRS, INK = "#1f6feb", "#9aa4af", "#1f2328"
NAMES = {
    "rtc": "kbake, rtc",
    "toolchain": "kbake, toolchain",
    "prefetch": "kbake, prefetched",
    "raw": "raw cubins",
}


def time_text(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def panels(results):
    """Gives (title, costs by way with the peer first, how to print a cost)."""
    cores = str(results["machine"]["cores"])
    for name, row in (results.get("cold", {}) | results.get("amd", {})).items():
        costs = {way: row[way]["seconds"] for way in ("nvcc", "hipcc", "toolchain", "rtc") if way in row}
        yield f"Cold build: {name}, {row['variants']} variants ({cores} cores)", costs, time_text
    for name, row in results.get("rebuild", {}).items():
        costs = {way: row[way][cores]["seconds"] for way in ("ccache", "kbake") if way in row}
        yield (
            f"Rebuild with nothing changed: {name}, {row['variants']} variants ({cores} cores)",
            costs,
            time_text,
        )
    for name, row in results.get("size", {}).items():
        costs = {way: row[way]["bytes"] for way in ("fatbin", "kbake")}
        yield f"Size: {name}, {row['variants']} variants", costs, lambda size: f"{size / 1e3:.0f} kB"
    for name, row in results.get("loads", {}).items():
        costs = {way: row[way]["seconds"] for way in ("raw", "fatbin", "kbake", "prefetch")}
        yield (
            f"{row['raw']['loads']} loads: {name} ({results['machine']['gpu'].split(',')[0]})",
            costs,
            time_text,
        )


def text(x, y, content, extra=""):
    return f'<text x="{x:.0f}" y="{y}"{extra}>{escape(content)}</text>'


def draw(all_panels):
    shapes, y = [], 0
    for title, costs, show in all_panels:
        y += ROW + 10
        shapes.append(text(12, y, title, ' font-weight="bold"'))
        peer = next(iter(costs.values()))
        for way, cost in costs.items():
            y += ROW
            name, length = NAMES.get(way, way), max(1, BARS * cost / max(costs.values()))
            colour = OURS if name.startswith("kbake") else THEIRS
            shapes += [
                text(LABELS - 8, y, name, ' text-anchor="end"'),
                f'<rect x="{LABELS}" y="{y - 11}" width="{length:.1f}" height="13" fill="{colour}"/>',
                text(
                    LABELS + length + 6, y, show(cost) + ("" if cost is peer else f"  ({cost / peer:.2f}×)")
                ),
            ]
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + ROW}" font-family="sans-serif"'
        f' font-size="13" fill="{INK}"><rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([start, *shapes, "</svg>"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="a file that bench.py wrote")
    paths = parser.parse_args().results
    print(draw(panel for path in paths for panel in panels(json.loads(path.read_text()))))


if __name__ == "__main__":
    main()
