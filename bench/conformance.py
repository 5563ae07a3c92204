#!/usr/bin/env python3
"""Runs ONNX's own cases through `berth run --test-data`, and counts how they end.

A case must pass, or be refused as unsupported. Anything else makes the exit status 1.
"""

import argparse
import collections
import concurrent.futures
import os
import re
import subprocess
import sys
from pathlib import Path

FOLDERS = ("node", "pytorch-converted", "pytorch-operator")
DEBIAN_CASES = "/usr/share/libonnx-testdata/data"
MANUAL = Path(__file__).resolve().parent.parent / "docs" / "operators.md"
TIME_LIMIT_SECONDS = 120


def contradictory_cases() -> set[str]:
    """The cases whose stored data contradicts the specification, as the manual lists them."""
    return set(re.findall(r"`(test_\w+)`", MANUAL.read_text()))


def run_case(berth: str, case: Path, options: list[str]) -> tuple[str, str]:
    """How the case ends, and what berth said."""
    for data in sorted(case.glob("test_data_set_*")):
        command = [berth, "run", str(case / "model.onnx"), "--test-data", str(data), *options]
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return "failed", "it ran out of time"
        said = done.stderr.strip().replace(f"{case}/", "")
        if done.returncode == 2 and "unsupported" in said:
            return "refused", said
        if done.returncode != 0:
            return "failed", f"exit status {done.returncode}: {said}"
    return "passed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to berth run.")
    parser.add_argument("--berth", default="berth", help="the command")
    parser.add_argument("--cases", default=os.environ.get("BERTH_ONNX_CASES", DEBIAN_CASES))
    parser.add_argument("--match", default="", help="a regular expression for the cases' names")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--verbose", action="store_true", help="say why each case is refused")
    arguments, options = parser.parse_known_args()

    cases = [
        case
        for folder in FOLDERS
        for case in sorted(Path(arguments.cases, folder).glob("test_*"))
        if re.search(arguments.match, case.name)
    ]
    if not cases:
        parser.error(f"no case in {arguments.cases} matches; install libonnx-testdata")
    contradictory = contradictory_cases()
    counts: collections.Counter[str] = collections.Counter()
    with concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
        results = pool.map(lambda case: run_case(arguments.berth, case, options), cases)
        for case, (end, said) in zip(cases, results, strict=True):
            excused = case.name in contradictory and said.startswith(
                ("exit status 1:", "exit status 2:")
            )
            counts["contradictory" if excused else end] += 1
            if (end == "failed" and not excused) or (said and arguments.verbose):
                print(f"{end} {case.name}: {said}", flush=True)
    ends = ("passed", "refused", "contradictory", "failed")
    print(f"{len(cases)} cases: " + ", ".join(f"{counts[end]} {end}" for end in ends))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
