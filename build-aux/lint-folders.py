#!/usr/bin/env python3
"""Check the rules of docs/architecture.md on what may use what: lint-folders.py SOURCE_FOLDER."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^#include ["<]([^">]+)[">]', re.MULTILINE)
OPENCL_CALL = re.compile(r"\bcl[A-Z]\w+ *\(")
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)

# A file under the first prefix includes nothing under those of the second, but for the third.
BARRED: list[tuple[str, tuple[str, ...], tuple[str, ...]]] = [
    ("planner/pack/", ("planner/graph/", "include/berth/graph.h"), ()),
    (
        "planner/check/",
        ("planner/passes/", "planner/stream/", "planner/pack/"),
        ("planner/pack/lifetimes.h",),
    ),
    ("cli/", ("base/", "planner/", "runtime/", "layer/"), ()),
    ("layer/", ("planner/", "runtime/"), ("runtime/record/journal.h",)),
]

# Each breaks one rule, so a rule that has stopped working shows.
BREACHES = [
    ("base/a.c", '#include "planner/graph/graph.h"'),
    ("planner/graph/a.c", '#include "planner/plan/plan.h"'),
    ("planner/pack/a.c", '#include "planner/graph/graph.h"'),
    ("planner/check/a.c", '#include "planner/pack/solve.h"'),
    ("planner/plan/a.c", "#include <CL/cl.h>"),
    ("planner/plan/a.c", "#include <berth/executor.h>"),
    ("planner/new/a.c", ""),
    ("runtime/memory/a.c", "clFinish(queue);"),
    ("cli/a.c", '#include "base/error.h"'),
    ("layer/a.c", '#include "runtime/device/driver.h"'),
]


def read_ranks(page: str) -> dict[str, int]:
    """The row of each folder in the page's table."""
    rows = [line.split("|")[1] for line in page.splitlines() if line.startswith("| `")]
    return {name: i for i, row in enumerate(rows) for name in re.findall(r"`([^`]+)`", row)}


def includes_of(text: str) -> list[str]:
    return [f"include/{n}" if n.startswith("berth/") else n for n in INCLUDE.findall(text)]


def uses_opencl(source: Path, name: str) -> bool:
    if name.startswith("include/"):
        return any(uses_opencl(source, n) for n in includes_of((source / name).read_text()))
    return name.startswith("CL/")


def faults(source: Path, ranks: dict[str, int], name: str, text: str) -> Iterator[str]:
    rank = ranks.get(str(Path(name).parent))
    if rank is None:
        yield "its folder is not in the table"
        return
    without_opencl = name.startswith(("base/", "planner/", "include/berth/planner.h"))
    for used in includes_of(text):
        if ranks.get(str(Path(used).parent), 0) > rank:
            yield f"{used} stands below it in the table"
        if without_opencl and uses_opencl(source, used):
            yield f"{used} needs OpenCL"
        for folder, barred, allowed in BARRED:
            if name.startswith(folder) and used.startswith(barred) and used not in allowed:
                yield f"{folder} may not use {used}"
    if name.startswith("runtime/"):
        for call in OPENCL_CALL.findall(COMMENT_OR_STRING.sub("", text)):
            yield f"{call}) bypasses struct bth_driver"


def main() -> int:
    source = Path(sys.argv[1])
    ranks = read_ranks((source / "docs/architecture.md").read_text())
    found = [
        f"the check misses {text!r} in {name}"
        for name, text in BREACHES
        if not any(faults(source, ranks, name, text))
    ]
    for top in sorted({folder.split("/")[0] for folder in ranks}):
        for path in sorted((source / top).rglob("*.[ch]")):
            name = str(path.relative_to(source))
            found += [f"{name}: {f}" for f in faults(source, ranks, name, path.read_text())]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
