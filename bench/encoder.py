#!/usr/bin/env python3
"""Check that a trained text encoder gives the same outputs under berth as under onnxruntime.

It takes input_ids, and perhaps attention_mask and token_type_ids. docs/onnx.md has the commands.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from measuring import row, table
from numpy.typing import NDArray

SIZES = [(1, 1), (1, 12), (3, 37), (2, 256)]  # batch and sequence


def make_feed(batch: int, sequence: int, vocabulary: int) -> dict[str, NDArray[np.int64]]:
    """Each row is shorter than the one before, and is padded."""
    rng = np.random.default_rng(0)
    lengths = sequence - np.arange(batch) * sequence // (batch + 1)
    mask = (np.arange(sequence) < lengths[:, None]).astype(np.int64)
    return {
        "input_ids": rng.integers(vocabulary, size=mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": (np.arange(sequence) > sequence // 2) * mask,
    }


def compare(sizes: tuple[int, int], folder: Path, args: argparse.Namespace) -> bool:
    session = onnxruntime.InferenceSession(args.model, providers=["CPUExecutionProvider"])
    known = make_feed(*sizes, args.vocabulary)
    feed = {port.name: known[port.name] for port in session.get_inputs()}
    expected = session.run(None, feed)
    for stem, arrays in (("input", feed.values()), ("output", expected)):
        for position, array in enumerate(arrays):
            np.save(folder / f"{stem}_{position}.npy", array)
    command = [args.berth, "run", args.model, f"--test-data={folder}", f"--output-dir={folder}"]
    result = subprocess.run([*command, "--json", *args.options], stdout=subprocess.PIPE)
    if result.returncode != 0:
        return False
    difference = max(
        float(np.abs(np.load(folder / f"{port.name}.npy") - array).max())
        for port, array in zip(session.get_outputs(), expected, strict=True)
    )
    ceiling = json.loads(result.stdout)["ceiling_bytes"]
    row(f"{sizes[0]} x {sizes[1]}", f"{difference:.1e}", f"{ceiling:,}")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to berth run.")
    parser.add_argument("model", type=Path, help="an .onnx file")
    parser.add_argument("--berth", default="berth", help="the command's path")
    parser.add_argument("--vocabulary", type=int, default=30522, help="its size")
    args, options = parser.parse_known_args()
    args.options = options

    table("Batch x sequence", "Largest difference", "Ceiling, bytes")
    with tempfile.TemporaryDirectory() as folder:
        matches = [compare(sizes, Path(folder), args) for sizes in SIZES]
    return int(not all(matches))


if __name__ == "__main__":
    sys.exit(main())
