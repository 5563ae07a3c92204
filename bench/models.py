#!/usr/bin/env python3
"""Time ONNX models under berth and under onnxruntime, side by side, and compare their memory.

Both get the same weights and input, and their outputs must agree. docs/benchmarks.md has the
method.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass
class Result:
    arena_bytes: int
    naive_bytes: int
    flops: int
    berth_ms: float
    peer_ms: float


def made_up(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Return weights that keep values in range. Vectors are positive, as a variance must be."""
    if len(shape) < 2:
        return rng.uniform(0.5, 1, shape).astype(np.float32)
    limit = math.sqrt(3 / math.prod(shape[1:]))
    return rng.uniform(-limit, limit, shape).astype(np.float32)


def with_weights(path: Path, rng: np.random.Generator) -> onnx.ModelProto:
    """Load a model, and make up the weights that lie in other files."""
    model = onnx.load(path, load_external_data=False)
    for weight in model.graph.initializer:
        if weight.data_location == onnx.TensorProto.EXTERNAL:
            values = made_up(tuple(weight.dims), rng)
            weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    return model


def count_flops(path: Path, feed: dict[str, Floats]) -> int:
    """Count two operations for each multiplication in Conv and Gemm, by onnxruntime's shapes."""
    model = onnx.load(path)
    products = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm")]
    names = sorted({name for node in products for name in (node.input[1], node.output[0])})
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    values = onnxruntime.InferenceSession(model.SerializeToString()).run(names, feed)
    shapes = {name: value.shape for name, value in zip(names, values, strict=True)}
    flops = 0
    for node in products:
        weights, result = shapes[node.input[1]], shapes[node.output[0]]
        flops += 2 * math.prod(result) * math.prod(weights) // result[1]
    return flops


def time_peer(path: Path, feed: dict[str, Floats], repeat: int) -> tuple[float, Floats]:
    """Return onnxruntime's median time in milliseconds, and its first output."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    output = session.run(None, feed)[0]
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        session.run(None, feed)
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times), output


def time_berth(folder: Path, tolerance: float, args: argparse.Namespace) -> float:
    """Return berth's median time in milliseconds. It fails unless its output is the peer's."""
    command = [args.berth, "run", folder / "model.onnx", "--donate-inputs", "--json"]
    command += [f"--test-data={folder}", f"--atol={tolerance}", "-o", folder / "plan.json"]
    command += [f"--device={args.device}", f"--repeat={args.repeat}"]
    return float(json.loads(subprocess.check_output(command))["run_ms"])


def measure(source: Path, folder: Path, args: argparse.Namespace) -> Result:
    rng = np.random.default_rng(0)
    model = with_weights(source, rng)
    path = folder / "model.onnx"
    onnx.save(model, path)
    port = model.graph.input[0]
    shape = [dim.dim_value or 1 for dim in port.type.tensor_type.shape.dim]
    feed = {port.name: rng.uniform(-1, 1, shape).astype(np.float32)}
    np.save(folder / "input_0.npy", feed[port.name])

    ours, theirs = [], []
    for _ in range(args.rounds):
        peer_ms, expected = time_peer(path, feed, args.repeat)
        np.save(folder / "output_0.npy", expected)
        ours.append(time_berth(folder, 1e-4 * float(np.abs(expected).max()), args))
        theirs.append(peer_ms)
    plan = json.loads((folder / "plan.json").read_text())
    return Result(
        plan["arena_bytes"],
        plan["naive_bytes"],
        count_flops(path, feed),
        statistics.median(ours),
        statistics.median(theirs),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="each with one f32 input")
    parser.add_argument("--berth", default="berth", help="the command's path")
    parser.add_argument("--device", default="cpu", help="berth's; the peer is always on the CPU")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each side takes")
    parser.add_argument("--repeat", type=int, default=15, help="runs in a turn")
    args = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)

    print("| Model | Arena, bytes | Of no reuse | ms | GFLOP/s | onnxruntime, ms | Time ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for source in args.models:
        with tempfile.TemporaryDirectory() as folder:
            r = measure(source, Path(folder), args)
        print(
            f"| {source.stem} | {r.arena_bytes:,} | {r.arena_bytes / r.naive_bytes:.3f} "
            f"| {r.berth_ms:.1f} | {r.flops / r.berth_ms / 1e6:.0f} | {r.peer_ms:.1f} "
            f"| {r.berth_ms / r.peer_ms:.2f} |",
            flush=True,
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
