#!/bin/sh
# For `make lint`, in the build folder: lint.sh SOURCE_FOLDER COMPILER_FLAG...
set -eu
build=$PWD
source=$1
shift

files() {
    for folder in base bench cli examples include planner runtime tests; do
        find "$source/$folder" -name "$1"
    done
}

# A kernel's "lint:" comments give one of the sets of macros that the runtime gives it. A file
# without any is only a part of other kernels.
tidy_kernel() {
    sed -n 's|^/\* lint: \(.*\) \*/$|\1|p' "$1" |
        xargs -r clang-tidy --quiet "$1" -- -cl-std=CL1.2 -DINDEX=long -DCHUNK=64 -DY=f32 -DA=f32 \
            -DIS_INTEGER=0 -I"$source/runtime/kernels" -include arguments.h -include prelude.cl
}

echo "clang-format"
{ files '*.[ch]' && files '*.cl'; } | xargs -d '\n' clang-format --dry-run -Werror

echo "clang-tidy"
files '*.c' | xargs -d '\n' -P "$(nproc)" -I '{}' clang-tidy --quiet '{}' -- "$@"
clang-tidy --quiet "$source/examples/pipeline/filters.cl" -- -cl-std=CL1.2
for kernel in "$source"/runtime/kernels/*.cl; do
    tidy_kernel "$kernel"
done

echo "shellcheck"
cd "$source"
shellcheck bootstrap .ci/run build-aux/embed.sh build-aux/lint.sh

echo "ruff and mypy"
tools=$build/lint-tools
[ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
"$tools/bin/pip" install -q --disable-pip-version-check -r build-aux/lint-requirements.txt
"$tools/bin/ruff" check --no-cache bench examples
"$tools/bin/ruff" format --no-cache --check bench examples
"$tools/bin/mypy" --cache-dir="$tools/cache" bench examples
"$tools/bin/python" examples/reference.py --check
