#!/usr/bin/env python3
"""Time models under berth and under eager PyTorch on one GPU, and compare their memory.

The start of a file's name chooses PyTorch's model. berth's output must agree with onnxruntime's on
the CPU. docs/benchmarks.md has the method.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import models
import torch
import torchvision
import transformers
from measuring import row, table

MIB = 1 << 20


def peer_model(name: str) -> torch.nn.Module:
    if name.startswith("bert_base"):
        return transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    known = [model for model in torchvision.models.list_models() if name.startswith(model)]
    if not known:
        sys.exit(f"{name}: PyTorch has no model of this name")
    return torchvision.models.get_model(max(known, key=len))


def run_peer(model: torch.nn.Module, feed: models.Feed, repeat: int) -> tuple[float, int]:
    """Return PyTorch's median milliseconds, and the most bytes that a run and its inputs add."""
    inputs = [torch.from_numpy(values).cuda() for values in feed.values()]
    for _ in range(10):
        model(*inputs)
    torch.cuda.synchronize()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated() - sum(values.nbytes for values in inputs)
    times = []
    for _ in range(repeat):
        start = time.perf_counter()
        model(*inputs)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times), torch.cuda.max_memory_allocated() - before


def compare(source: Path, folder: Path, args: argparse.Namespace) -> None:
    model = peer_model(source.stem).eval().cuda()
    feed = models.prepare(source, folder)
    expected = models.time_peer(folder / "model.onnx", feed, 1)[1]
    ours, theirs = [], []
    for _ in range(args.rounds):
        with torch.inference_mode():
            peer_ms, peer_bytes = run_peer(model, feed, args.repeat)
        berth_ms, held = models.run_berth(folder, expected, args)
        ours.append(berth_ms)
        theirs.append(peer_ms)
    berth_ms, peer_ms = statistics.median(ours), statistics.median(theirs)
    weights = json.loads((folder / "plan.json").read_text())["weight_bytes"]
    row(
        source.stem,
        f"{berth_ms:.2f}",
        f"{peer_ms:.2f}",
        f"{berth_ms / peer_ms:.2f}",
        f"{(held - weights) / MIB:.1f}",
        f"{peer_bytes / MIB:.1f}",
    )


def main() -> int:
    args = models.arguments(__doc__, "gpu", 100)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    table("Model", "ms", "PyTorch, ms", "Time ratio", "MiB above the weights", "PyTorch, MiB")
    for source in args.models:
        with tempfile.TemporaryDirectory() as folder:
            compare(source, Path(folder), args)
    return 0


if __name__ == "__main__":
    sys.exit(main())
