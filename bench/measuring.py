"""What the benchmarks share: measuring a command, and printing a Markdown table."""

import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass


@dataclass
class Usage:
    stdout: str
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int


def timed(command: list[str], status: int = 0) -> Usage:
    """Run a command that must end with `status`. GNU time tells its memory from this process's."""
    with tempfile.NamedTemporaryFile("r") as memory:
        wrapped = ["time", "-q", "-f", "%M", "-o", memory.name, *command]
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run(wrapped, capture_output=True, text=True, check=False)
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        if done.returncode != status:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Usage(done.stdout, cpu, wall, 1024 * int(memory.read()))


def table(*header: str) -> None:
    print(f"\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}", flush=True)


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
