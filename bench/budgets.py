#!/usr/bin/env python3
"""Run each model in a tenth of what other tools need, beside its unconstrained run.

The folder has the models and baselines.csv. The outputs of the two runs must agree, and the bytes
that the driver holds must be the plan's. docs/benchmarks.md has the method.
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from measuring import row, table

MIB = 1 << 20
RTOL, ATOL = 1e-3, 1e-4


@dataclass
class Run:
    report: dict[str, Any]
    anonymous_bytes: int


def budget_of(baseline: Mapping[str, str]) -> int:
    others = int(baseline["weights_bytes"]) + int(baseline["greedy_aliased_bytes"])
    return max(others // 10, int(baseline["io_bytes"]) + 2 * MIB)


def anonymous_bytes(pid: int) -> int:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def run(command: list[str]) -> Run:
    """The kernel keeps no peak of the anonymous memory, so it is sampled."""
    peak = 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        with subprocess.Popen(command, stdout=out, stderr=err) as process:
            while process.poll() is None:
                peak = max(peak, anonymous_bytes(process.pid))
                time.sleep(0.02)
        out.seek(0)
        err.seek(0)
        if process.returncode != 0:
            raise SystemExit(f"{' '.join(command)} failed:\n{err.read()}")
        return Run(json.load(out), peak)


def outputs_agree(expected: Path, actual: Path) -> bool:
    files = sorted(expected.iterdir())
    return bool(files) and all(
        np.allclose(np.load(actual / file.name), np.load(file), RTOL, ATOL) for file in files
    )


def measure(baseline: Mapping[str, str], folder: Path, args: argparse.Namespace) -> bool:
    budget = budget_of(baseline)
    command = [args.berth, "run", str(args.folder / f"{baseline['name']}.onnx"), "--json"]
    command += ["--donate-inputs", "--random-weights", f"--device={args.device}"]
    if baseline["sequence"]:
        command += [f"--dim={dim}={baseline[dim]}" for dim in ("batch", "sequence")]
    plain_command = [*command, f"--output-dir={folder}/plain"]
    tight_command = [*command, f"--output-dir={folder}/tight", f"--budget={budget}"]

    # A first run of each fills the caches, so that no figure has the compiler in it.
    run(plain_command)
    run(tight_command)
    agree = outputs_agree(folder / "plain", folder / "tight")
    repeat = f"--repeat={args.repeat}"
    rounds = [
        (run([*plain_command, repeat]), run([*tight_command, repeat])) for _ in range(args.rounds)
    ]
    plain, tight = rounds[-1]
    ceiling, held = tight.report["ceiling_bytes"], tight.report["ledger"]["held_high_water_bytes"]
    sizes = [
        sum(tight.report["traffic"].values()),
        tight.report["host_bytes"],
        tight.anonymous_bytes,
        plain.anonymous_bytes,
    ]
    times = [statistics.median(pair[side].report["run_ms"] for pair in rounds) for side in (1, 0)]
    row(
        baseline["name"],
        *(f"{size:,}" for size in (budget, ceiling, held)),
        *(f"{size / MIB:.1f}" for size in sizes),
        *(f"{milliseconds:.1f}" for milliseconds in times),
        f"{times[0] / times[1]:.2f}",
        "yes" if agree else "no",
    )
    return agree and bool(held == ceiling <= budget)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="only the models whose names have one of these")
    parser.add_argument("--berth", default="berth", help="the command's path")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes")
    parser.add_argument("--repeat", type=int, default=7, help="runs in a turn")
    args = parser.parse_args()
    with (args.folder / "baselines.csv").open() as file:
        baselines = [
            baseline
            for baseline in csv.DictReader(file)
            if baseline["kind"] == "inference"
            and any(name in baseline["name"] for name in args.names or [""])
        ]
    if not baselines:
        parser.error("no model has such a name")

    table(
        *("Model", "Budget, bytes", "Ceiling", "Held", "Traffic, MiB", "Spilled, MiB"),
        *("Anonymous, MiB", "Unconstrained", "ms", "Unconstrained", "Time ratio", "Outputs agree"),
    )
    good = True
    for baseline in baselines:
        with tempfile.TemporaryDirectory() as folder:
            good &= measure(baseline, Path(folder), args)
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
