"""Packing instances for pack.py: their files, and seeded generators."""

import csv
import math
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

Row = tuple[int, int, int]  # lower, upper, size

RECTANGLE_HEIGHT = 1 << 20


def read(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return [(int(r["lower"]), int(r["upper"]), int(r["size"])) for r in csv.DictReader(file)]


def write(path: Path, rows: Iterable[Row]) -> Path:
    with path.open("w") as file:
        file.write("id,lower,upper,size\n")
        file.writelines(
            f"{i},{lower},{upper},{size}\n" for i, (lower, upper, size) in enumerate(rows)
        )
    return path


def disguised(rows: list[Row]) -> list[Row]:
    """Return the same problem with time mirrored and the rows shuffled."""
    last = max(upper for _, upper, _ in rows)
    mirrored = [(last - upper, last - lower, size) for lower, upper, size in rows]
    random.Random(0).shuffle(mirrored)
    return mirrored


def guillotine(rng: random.Random, count: int = 200) -> list[Row]:
    """Cut a full rectangle in two again and again, the larger pieces more often."""
    pieces = [(0, 1000, RECTANGLE_HEIGHT)]
    while len(pieces) < count:
        (index,) = rng.choices(range(len(pieces)), [(b - a) * size for a, b, size in pieces])
        lower, upper, size = pieces[index]
        if rng.random() < 0.5 and upper - lower > 1:
            cut = rng.randrange(lower + 1, upper)
            pieces[index : index + 1] = [(lower, cut, size), (cut, upper, size)]
        elif size > 1:
            cut = rng.randrange(1, size)
            pieces[index : index + 1] = [(lower, upper, cut), (lower, upper, size - cut)]
    rng.shuffle(pieces)
    return pieces


def mosaic(rng: random.Random, steps: int = 370) -> list[Row]:
    """Tile a full rectangle from the bottom up, so that no straight cut need divide it."""
    tops = [0] * steps
    pieces = []
    while (level := min(tops)) < RECTANGLE_HEIGHT:
        left = right = tops.index(level)
        while right < steps and tops[right] == level:
            right += 1
        width = min(right - left, rng.randint(5, 60))
        lower = rng.choice([left, right - width])
        size = min(
            RECTANGLE_HEIGHT - level, rng.randint(RECTANGLE_HEIGHT // 40, RECTANGLE_HEIGHT // 5)
        )
        walls = [
            tops[x] - level
            for x in (lower - 1, lower + width)
            if 0 <= x < steps and tops[x] > level
        ]
        if walls and rng.random() < 0.6:
            size = min(walls)
        tops[lower : lower + width] = [level + size] * width
        pieces.append((lower, lower + width, size))
    rng.shuffle(pieces)
    return pieces


def log_uniform(rng: random.Random, least: int, most: int) -> int:
    return int(math.exp(rng.uniform(math.log(least), math.log(most))))


def scattered(
    rng: random.Random, count: int, steps: Callable[[], int], size: Callable[[], int]
) -> Iterator[Row]:
    """Yield buffers that start at random, one a step on average."""
    for _ in range(count):
        lower = rng.randrange(count)
        yield lower, lower + steps(), size()


def millions(rng: random.Random, count: int = 10**6) -> dict[str, Iterator[Row]]:
    """Return instances of a million buffers, by a description of their lifetimes."""

    def tensor() -> int:
        return log_uniform(rng, 256, 4 << 20)

    def any_size() -> int:
        return rng.randint(1, 1 << 20)

    def mostly_short() -> int:
        return rng.randint(1, 8) if rng.random() < 0.98 else log_uniform(rng, 8, 20000)

    return {
        "98% up to 8 steps, the rest up to 20,000": scattered(rng, count, mostly_short, tensor),
        "up to 20 steps": scattered(rng, count, lambda: rng.randint(1, 20), any_size),
        "up to 200 steps": scattered(rng, count, lambda: rng.randint(1, 200), any_size),
        "up to 2,000 steps": scattered(rng, count, lambda: rng.randint(1, 2000), any_size),
        "log-uniform up to 20,000 steps": scattered(
            rng, count, lambda: log_uniform(rng, 1, 20000), tensor
        ),
    }
