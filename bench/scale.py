#!/usr/bin/env python3
"""Show how the cost of planning grows with a graph, and what it costs to refuse one.

docs/limits.md has the method.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measuring import Usage, row, table, timed
from scale_graphs import KINDS, OVERSIZED, Graph, as_dsl, as_onnx

SIZES = (10_000, 100_000)
MOST_RATIO = 15
MOST_SECONDS = 10
MIB = 1 << 20
WRITERS = {"dsl": as_dsl, "onnx": as_onnx}
TASKS = ("dsl", "onnx", "check", "budget")


def best(command: list[str], repeats: int, status: int = 0) -> Usage:
    return min((timed(command, status) for _ in range(repeats)), key=lambda u: u.cpu_seconds)


def measure(args: argparse.Namespace, kind: str, size: int, folder: Path) -> dict[str, Usage]:
    graph = Graph()
    KINDS[kind](graph, size)
    for name, write in WRITERS.items():
        (folder / name).write_bytes(write(graph))
    dsl, onnx, saved = (str(folder / name) for name in ("dsl", "onnx", "plan.json"))
    plan = [args.berth, "plan", "--threads", "1"]
    usages = {"dsl": best([*plan, dsl, "-o", saved], args.repeats)}
    if "onnx" in args.tasks:
        usages["onnx"] = best([*plan, onnx], args.repeats)
    if "check" in args.tasks:
        usages["check"] = best([args.berth, "check", saved, dsl], args.repeats)
    if "budget" in args.tasks:
        budget = json.loads(Path(saved).read_text())["ceiling_bytes"] * 3 // 4
        status = 0 if kind in ("residual", "dag", "weights", "concats", "training") else 1
        usages["budget"] = best([*plan, dsl, "--budget", str(budget)], args.repeats, status)
    return usages


def growth(args: argparse.Namespace, folder: Path) -> bool:
    """Return whether every graph is within the targets."""
    within = True
    table("Graph", "Task", "s, 10,000", "s, 100,000", "Ratio", "MiB, 100,000", "Ratio")
    for kind in args.kinds:
        small, large = (measure(args, kind, size, folder) for size in SIZES)
        for task in args.tasks:
            a, b = small[task], large[task]
            time, memory = b.cpu_seconds / a.cpu_seconds, b.peak_bytes / a.peak_bytes
            within &= max(time, memory) <= MOST_RATIO and b.cpu_seconds < MOST_SECONDS
            seconds = (f"{a.cpu_seconds:.2f}", f"{b.cpu_seconds:.2f}", f"{time:.1f}")
            row(kind, task, *seconds, f"{b.peak_bytes / MIB:.0f}", f"{memory:.1f}")
    return within


def refusals(args: argparse.Namespace, folder: Path) -> None:
    table("Refused", "s", "MiB")
    for name, contents in OVERSIZED.items():
        (folder / "graph").write_bytes(contents())
        usage = best([args.berth, "plan", str(folder / "graph")], args.repeats, status=2)
        row(name, f"{usage.cpu_seconds:.2f}", f"{usage.peak_bytes / MIB:.0f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--berth", default="build/berth", help="the command")
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=list(KINDS))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--repeats", type=int, default=3, help="of which the fastest counts")
    parser.add_argument("--refusals", action="store_true", help="time files past the limits")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if args.refusals:
            refusals(args, Path(folder))
            return 0
        return 0 if growth(args, Path(folder)) else 1


if __name__ == "__main__":
    sys.exit(main())
