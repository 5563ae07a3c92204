#!/bin/sh
# Runs fuzz targets from the build folder: run.sh SECONDS|check TARGET...
# "check" does a fixed number of runs from fresh seeds. Otherwise the corpus in fuzzing/ grows.
set -eu
length=$1
shift

FUZZ_FOLDER=$PWD/fuzzing
export FUZZ_FOLDER
[ "$length" != check ] || FUZZ_FOLDER=$FUZZ_FOLDER/check
rm -rf fuzzing/check
mkdir -p "$FUZZ_FOLDER"
CK_VERBOSITY=minimal tests/fuzz/seeds

for target; do
    case $length:$target in
    check:csv) limit=-runs=3000 ;;
    check:*) limit=-runs=10000 ;;
    *) limit=-max_total_time=$length ;;
    esac
    log=$FUZZ_FOLDER/$target.log
    if ! "tests/fuzz/${target}_fuzzer" "$FUZZ_FOLDER/$target" -dict="$FUZZ_FOLDER/$target.dict" \
        "$limit" -seed=1 -max_len=8192 -timeout=120 -malloc_limit_mb=600 \
        -artifact_prefix="$PWD/fuzzing/$target-" >"$log" 2>&1; then
        tail -n 80 "$log"
        exit 1
    fi
    echo "$target: $(tail -n 1 "$log")"
done
