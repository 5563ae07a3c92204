#!/bin/sh
# For `make oclgrind-check`: oclgrind.sh PROGRAM, which is tests/programs/grind.
# Oclgrind exits with 0 after errors, so anything on the standard error is a failure.
set -eu
program=$1
log=$(mktemp)
trap 'rm -f "$log"' EXIT

if ! command -v oclgrind >/dev/null; then
    echo "oclgrind is missing (Debian: oclgrind)" >&2
    exit 1
fi

is_clean() {
    oclgrind --check-api --data-races --max-errors 20 "$program" 2>"$log" && [ ! -s "$log" ]
}

if (export BERTH_TEST_OVERRUN=1 && is_clean >/dev/null) || ! grep -q 'Invalid read' "$log"; then
    cat "$log" >&2
    echo "Oclgrind has missed a kernel's deliberate overrun" >&2
    exit 1
fi
if ! is_clean; then
    cat "$log" >&2
    exit 1
fi
echo "Oclgrind finds nothing in the kernels."
