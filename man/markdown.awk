# Turns a page of docs/ into a man page. It knows headings, paragraphs, code and tables.

# A link leaves its words, and code is bold.
function inline(text,    words, parts, count, result, i) {
    while (match(text, /\[[^][]*\]\([^()]*\)/)) {
        words = substr(text, RSTART + 1)
        text = substr(text, 1, RSTART - 1) substr(words, 1, index(words, "](") - 1) substr(text, RSTART + RLENGTH)
    }
    count = split(escaped(text), parts, "`")
    for (i = 1; i <= count; i++)
        result = result (i % 2 ? parts[i] : "\\fB" parts[i] "\\fR")
    return result
}

NR == 1 { start(summary); print ".SH DESCRIPTION"; is_fresh = 1; next }
/^```/ { print (in_code = !in_code) ? ".IP\n.EX" : ".EE"; is_fresh = 0; next }
in_code { print escaped($0); next }
/^$/ { row = 0; is_apart = 1; next }
/^#+ / { sub(/^#+ /, ""); print ".SH " escaped(toupper($0)); is_fresh = 1; next }

# The first two rows are the table's head.
/^\|/ {
    count = split(substr($0, 3, length($0) - 4), cells, / \| /)
    for (i = 1; i <= count && row >= 2; i++)
        print (i == 1 ? ".TP\n" : i > 2 ? ".br\n" : "") inline(cells[i])
    row++
    is_fresh = 0
    next
}

{
    if (is_apart && !is_fresh)
        print ".PP"
    print inline($0)
    is_apart = is_fresh = 0
}

END { see_also("berth(1)") }
