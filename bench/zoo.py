#!/usr/bin/env python3
"""Export small models from PyTorch without simplifying them, and run berth on each.

Every model is written by both exporters, at several opsets, as FOLDER/NAME/model.onnx, with
test_data_set_N folders whose outputs are onnxruntime's. docs/onnx.md has the commands.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path


def export(args: argparse.Namespace) -> int:
    import zoo_export  # Loading PyTorch takes seconds, and only this mode needs it.

    failures = 0
    for name, variant in zoo_export.variants().items():
        folder = args.folder / name
        if not re.search(args.only, name) or folder.exists():
            continue
        partial = args.folder / f".{name}"
        partial.mkdir(parents=True, exist_ok=True)
        try:
            zoo_export.write(variant, partial)
        except Exception as error:  # The exporters raise all kinds.
            shutil.rmtree(partial)
            print(f"{name}: not exported: {type(error).__name__}: {str(error)[:300]}", flush=True)
            failures += 1
        else:
            partial.rename(folder)
            print(f"{name}: exported", flush=True)
    return int(failures > 0)


def run(args: argparse.Namespace) -> int:
    cases = [
        data
        for data in sorted(args.folder.glob("[!.]*/test_data_set_*"))
        if re.search(args.only, data.parent.name)
    ]
    passed = 0
    for data in cases:
        command = [args.berth, "run", data.parent / "model.onnx", f"--test-data={data}", "--json"]
        result = subprocess.run(command + args.options, capture_output=True, text=True)
        if result.returncode == 0:
            verdict = f"ok, in {json.loads(result.stdout)['ceiling_bytes']:,} bytes"
            passed += 1
        else:
            verdict = f"status {result.returncode}: {result.stderr.strip()}"
        print(f"{data.parent.name}/{data.name}: {verdict}", flush=True)
    print(f"{passed} of {len(cases)} data sets pass")
    return int(not cases or passed < len(cases))


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options, such as --no-fuse, go to berth run."
    )
    parser.add_argument("mode", choices=["export", "run"], help="export skips what exists")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="a regular expression for the models' names")
    parser.add_argument("--berth", default="berth", help="the command's path")
    args, options = parser.parse_known_args()
    args.options = options
    return export(args) if args.mode == "export" else run(args)


if __name__ == "__main__":
    sys.exit(main())
