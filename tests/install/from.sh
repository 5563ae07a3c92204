#!/bin/sh
# Installs berth into a fresh prefix, deletes its source and its build, and then uses it.
#
#   from.sh TARBALL|GIT_URL [OPTION FOR CONFIGURE]...
set -eu
here=$(cd "$(dirname "$0")" && pwd)
origin=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
source=$scratch/source prefix=$scratch/prefix

case $origin in
*.tar.*) mkdir "$source" && tar -xf "$origin" -C "$source" --strip-components=1 ;;
*) git clone -q --depth 1 "$origin" "$source" && (cd "$source" && autoreconf -i 2>&1) >"$scratch/log" ;;
esac || { cat "$scratch/log" >&2; exit 1; }
(
    cd "$source"
    ./configure -q --prefix="$prefix" --disable-dependency-tracking "$@"
    make -s -j"$(nproc)"
    make -s install >/dev/null
)
rm -rf "$source"
sh "$here/check.sh" "$prefix/bin" "$prefix/lib/pkgconfig" "$prefix/share/man"
