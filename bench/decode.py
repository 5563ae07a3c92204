#!/usr/bin/env python3
"""Exports language models with their key/value caches, and decodes greedily with examples/decode
and with onnxruntime. Fails unless the tokens agree and the cache stays on the device."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from zoo_export import Variant, export, randomize
from zoo_models import Decoder, decoder

SMALL = {"gpt2": 4, "llama": 2}  # with the heads that each caches


def write_model(name: str, exporter: str, text: str, path: Path) -> list[int]:
    """Export a small seeded model, or a trained one by its name. Return the prompt."""
    torch.manual_seed(0)
    case = decoder(name if name in SMALL else "gpt2", SMALL.get(name, 4))
    if name in SMALL:
        randomize(case)
        prompt = [5, 17, 42, 8]
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        prompt = transformers.AutoTokenizer.from_pretrained(name)(text)["input_ids"]
        cache = model(torch.ones(2, 5, dtype=torch.int64), use_cache=True).past_key_values
        past = {
            f"{index}.{part}": values
            for index, layer in enumerate(cache.layers)
            for part, values in (("key", layer.keys), ("value", layer.values))
        }
        feed = {key: data for key, data in case.feed((2, 3, 5)).items() if "past" not in key}
        feed.update({f"past.{part}": values for part, values in past.items()})
        case.axes = {key: case.axes.get(key, case.axes["past.0.key"]) for key in feed}
        case.module = Decoder(model).eval()
        case.feed = lambda _: feed
        case.outputs = ["logits", *(f"present.{part}" for part in past)]
    export(case, Variant(name, exporter, 17 if exporter == "op" else 18), path)
    return prompt


def reference(path: Path, prompt: list[int], count: int) -> tuple[list[int], float]:
    """Return onnxruntime's tokens, and its median milliseconds for one."""
    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_outputs()]
    feed = {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past.")
    }
    tokens, past, times = list(prompt), 0, []
    for _ in range(count):
        feed["input_ids"] = np.array([tokens[past:]], np.int64)
        feed["position_ids"] = np.arange(past, len(tokens), dtype=np.int64)[None]
        feed["attention_mask"] = np.ones((1, len(tokens)), np.int64)
        start = time.perf_counter()
        outputs = dict(zip(names, session.run(None, feed), strict=True))
        times.append(time.perf_counter() - start)
        past = len(tokens)
        tokens.append(int(outputs.pop("logits")[0, -1].argmax()))
        feed.update({key.replace("present", "past"): data for key, data in outputs.items()})
    return tokens[len(prompt) :], 1e3 * float(np.median(times))


def compare(name: str, options: argparse.Namespace, path: Path) -> bool:
    with torch.no_grad():
        prompt = write_model(name, options.exporter, options.prompt, path)
    expected, milliseconds = reference(path, prompt, options.count)
    command = [options.decode, path, str(options.count), *map(str, prompt)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    report = dict(line.split(": ") for line in output.splitlines())
    same = [int(token) for token in report["tokens"].split()] == expected
    stayed = report["cache bytes copied"] == "0" and report["new buffers"] == "0"
    print(f"{name}\n{output}ms to run, onnxruntime: {milliseconds:.2f}")
    print("The tokens are onnxruntime's.\n" if same else f"onnxruntime has {expected}.\n")
    return same and stayed


def main() -> int:
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=list(SMALL), help="gpt2, llama, or a Hugging Face name"
    )
    parser.add_argument("--decode", default="examples/decode", help="the example, once built")
    parser.add_argument("--exporter", choices=("op", "dynamo", "dynamo_raw"), default="op")
    parser.add_argument("--count", type=int, default=20, help="of tokens")
    parser.add_argument("--prompt", default="Scientists have discovered that the")
    parser.add_argument("--keep", type=Path, help="a folder to leave the models in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        results = [
            compare(name, options, folder / f"{Path(name).name}.onnx") for name in options.models
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
