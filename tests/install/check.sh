#!/bin/sh
# Uses an installed berth as a newcomer would, with no LD_LIBRARY_PATH and nothing of the build.
#
#   check.sh BINDIR PKGCONFIGDIR MANDIR
set -eu
bin=$1 man=$3
here=$(cd "$(dirname "$0")" && pwd)
export PKG_CONFIG_PATH="$2${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
unset LD_LIBRARY_PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

expect() {
    grep -q -- "$1" "$2" || { echo "check.sh: \"$1\" is not in $2:" && cat "$2" && exit 1; } >&2
}

config() {
    "${PKG_CONFIG:-pkg-config}" "$@"
}

# client PACKAGE LINKING COMPILER...: builds and runs the stored client.
client() {
    package=$1 linking=$2
    shift 2
    [ "$package" = berth ] && set -- "$@" -DWITH_RUNTIME
    case $package:$linking in
    *:shared) libraries=$(config --libs "$package") ;;
    berth-plan:static) libraries="-static $(config --static --libs berth-plan)" ;;
    # The OpenCL loader exists only as a shared library.
    berth:static) libraries="-Wl,-Bstatic -lberth -lberth-plan -Wl,-Bdynamic,--as-needed $(config --static --libs berth)" ;;
    esac
    # shellcheck disable=SC2046,SC2086 # these are lists of words
    "$@" ${CFLAGS:-} -Werror -Wall -Wextra -Wpedantic -Wshadow $(config --cflags "$package") \
        "$here/../stored/client.c" -x none -o client $libraries ${LDFLAGS:-}
    readelf -d client >needed
    case $linking in
    shared) expect "lib$package.so" needed ;;
    static) if grep libberth needed; then exit 1; fi ;;
    esac
    ./client >printed
    expect "ceiling 256" printed
    [ "$package" = berth-plan ] || expect "y = 0 2 0 4" printed
    echo "$package, $linking, $1: ok"
}

# The library has each symbol that was promised, and none that looks public and is not declared.
exports() {
    nm -D --defined-only "$libdir/lib$1.so" | sed -n 's/.* \(berth_[a-z0-9_]*\)@@BERTH_.*/\1/p' | sort >exported
    sed -n "s/^$1 function \([a-z0-9_]*\):.*/\1/p" "$here/../stored/interface.txt" | sort >promised
    grep -oh 'berth_[a-z0-9_]*(' "$(config --variable=includedir "$1")"/berth/*.h | tr -d '(' | sort -u >declared
    test -s promised
    comm -23 promised exported | sed 's/$/ is not exported/' >faults
    comm -23 exported declared | sed 's/$/ is not declared/' >>faults
    if grep . faults >&2; then exit 1; fi
}

printf 'input x : f32[4]\ny = relu(x)\noutput y\n' >model.berth
"$bin/berth" plan model.berth --html plan.html --header plan.h >printed
expect "256 bytes" printed
expect "</html>" plan.html
expect "define PLAN_STEP_COUNT 1" plan.h
expect "^.SH EXAMPLES" "$man/man1/berth-plan.1"

packages=berth-plan
if [ -f "$2/berth.pc" ]; then
    packages="berth-plan berth"
    "$bin/berth" record -o recorded.csv --report report -- "$bin/berth" run model.berth --json >printed
    expect '"ceiling_bytes"' printed
    expect "^buffer1," recorded.csv
    test -f "$(config --variable=layer berth)"
fi

libdir=$(config --variable=libdir berth-plan)
test -f "$libdir/libberth-plan.so" || test -f "$libdir/libberth-plan.a"
for package in $packages; do
    for linking in shared:so static:a; do
        [ -f "$libdir/lib$package.${linking#*:}" ] || continue
        # shellcheck disable=SC2086 # a compiler may be several words
        client "$package" "${linking%:*}" ${CC:-cc} -std=c99
        # shellcheck disable=SC2086
        client "$package" "${linking%:*}" ${CXX:-c++} -std=c++11 -x c++
    done
    if [ -f "$libdir/lib$package.so" ]; then
        exports "$package"
    fi
done


echo "The installed berth works."
