#!/usr/bin/env python3
"""Compute the examples' inputs and expected outputs with NumPy alone, in double precision.

It writes each example's data/ folder; with --check, it compares them instead.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Case = tuple[Array, list[NDArray[np.generic]]]

PIPELINE_RUNS = 3


def random(seed: int, shape: tuple[int, ...], bounds: tuple[float, float] | None = None) -> Array:
    """Return the DSL's random(), as docs/dsl.md defines it."""
    if bounds is None:
        limit = np.sqrt(3 / (shape[0] if len(shape) == 2 else np.prod(shape[1:])))
        bounds = (-limit, limit)
    z = np.arange(1, np.prod(shape) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    z += np.uint64(seed)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    unit = ((z ^ z >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53
    values = bounds[0] + (bounds[1] - bounds[0]) * unit
    return np.asarray(values.astype(np.float32), dtype=np.float64).reshape(shape)


def relu(x: Array) -> Array:
    return np.asarray(np.maximum(x, 0))


def windows(x: Array, side: int, stride: int = 1, pad: int = 0) -> Array:
    """Return [channel, row, column, side, side] for an image of [channel, row, column]."""
    padded = np.pad(x, ((0, 0), (pad, pad), (pad, pad)))
    view = np.lib.stride_tricks.sliding_window_view(padded, (1, side, side))
    return view[:, ::stride, ::stride, 0]


def conv(x: Array, weights: Array) -> Array:
    side = weights.shape[-1]
    return np.asarray(np.einsum("chwij,ocij->ohw", windows(x, side, pad=side // 2), weights))


def mlp() -> Case:
    x = random(100, (2, 784), (0, 1))
    h1 = relu(x @ random(1, (784, 256)) + random(2, (256,), (-0.1, 0.1)))
    h2 = relu(h1 @ random(3, (256, 128)) + random(4, (128,), (-0.1, 0.1)))
    scores = np.exp(h2 @ random(5, (128, 10), (-0.5, 0.5)))
    return x, [(scores / scores.sum(axis=1, keepdims=True)).astype(np.float32)]


def residual_cnn() -> Case:
    image = random(100, (1, 3, 32, 32), (-1, 1))
    channel = (16, 1, 1)
    centred = conv(image[0], random(1, (16, 3, 3, 3))) - random(4, channel, (-0.2, 0.2))
    normal = centred / np.sqrt(random(5, channel, (0.2, 0.5)) + 1e-5)
    stem = relu(normal * random(2, channel, (0.5, 1.5)) + random(3, channel, (-0.2, 0.2)))
    a = relu(conv(stem, random(6, (16, 16, 3, 3))) + random(7, channel, (-0.1, 0.1)))
    block1 = relu(conv(a, random(8, (16, 16, 3, 3))) + stem)
    depth = relu(np.einsum("chwij,cij->chw", windows(block1, 3, 2, 1), random(9, (16, 3, 3))))
    skip = conv(windows(block1, 2, 2).max(axis=(3, 4)), random(11, (32, 16, 1, 1)))
    block2 = relu(conv(depth, random(10, (32, 16, 1, 1))) + skip)
    logits = block2.mean(axis=(1, 2))[None] @ random(12, (32, 10))
    return image, [logits.astype(np.float32)]


def pipeline() -> Case:
    frame = random(100, (24, 32), (-1, 1))
    smooth = windows(np.pad(frame, 1, mode="edge")[None], 3).mean(axis=(3, 4))[0]
    # Each run takes a quarter of what is left into the background.
    change = smooth * 0.75 ** (PIPELINE_RUNS - 1)
    motion = relu(np.abs(change) - 0.05)
    return frame, [motion.astype(np.float32), np.array([PIPELINE_RUNS], dtype=np.int32)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    stale = 0
    for example in (mlp, residual_cnn, pipeline):
        given, expected = example()
        arrays = {f"output_{i}": array for i, array in enumerate(expected)}
        arrays["input_0"] = given.astype(np.float32)
        for name, array in arrays.items():
            path = Path(__file__).parent / example.__name__ / "data" / f"{name}.npy"
            if not check:
                path.parent.mkdir(exist_ok=True)
                np.save(path, array)
            elif not np.allclose(np.load(path), np.asarray(array, dtype=np.float64), atol=1e-7):
                print(f"{path} is not what this script computes", file=sys.stderr)
                stale += 1
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
