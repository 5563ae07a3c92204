#!/bin/sh
# Prints C that defines the text of each file as `const char bth_source_NAME[]`.
set -eu

for file in "$@"; do
    name=${file##*/}
    echo "extern const char bth_source_${name%.*}[];"
    echo "const char bth_source_${name%.*}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
done
