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

tidy_kernel() {
    kernel=$source/runtime/kernels/$1.cl
    shift
    clang-tidy --quiet "$kernel" -- -cl-std=CL1.2 -DINDEX=long -DCHUNK=64 -DY=f32 -DA=f32 \
        -DIS_INTEGER=0 -include "$source/runtime/kernels/arguments.h" \
        -include "$source/runtime/kernels/prelude.cl" "$@"
}

echo "clang-format"
{ files '*.[ch]' && files '*.cl'; } | xargs -d '\n' clang-format --dry-run -Werror

echo "clang-tidy"
files '*.c' | xargs -d '\n' -P "$(nproc)" -I '{}' clang-tidy --quiet '{}' -- "$@"
clang-tidy --quiet "$source/examples/pipeline/filters.cl" -- -cl-std=CL1.2
# Each kernel gets one of the sets of macros that the runtime gives it.
product="$source/runtime/kernels/product.cl"
tidy_kernel elementwise -DWIDTH=8 -DRANK=2 -DB=f32 -DC=f32 -DD=f32 -DE=f32 -DOPERANDS=5 \
    '-DEXPRESSION=(a + b + c + d + e + alpha + beta)'
tidy_kernel gather -DWIDTH=1
tidy_kernel move -DWIDTH=1 -DRANK=2
tidy_kernel pad -DWIDTH=1 -DRANK=2 -DMODE=1
tidy_kernel product_tiled -DWIDTH=1 -DRANK=2 -DCONVOLVES=1 -DSIDE=8 -DHELD=4 -include "$product"
tidy_kernel product_vector -DWIDTH=8 -DCONVOLVES=1 -DROWS=4 -DVECTORS=3 -include "$product"
tidy_kernel reduce -DWIDTH=8 -DRANK=2 -DTEAM=1 -DSHIFTED=1 -DEACH=1 -DSTART=0 -DCOMBINE=SUM \
    '-DMAP=exp(x - top)' '-DFINISH=(x / total)'
tidy_kernel resize -DWIDTH=1 -DRANK=2 -DTAPS=4 -DGRID=0 -DROUNDING=0 -DREAL=float
tidy_kernel window -DWIDTH=8 -DMODE=WEIGHTED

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
