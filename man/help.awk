# Turns what --help prints into a man page.

NR == 1 { sub(/^Usage: /, ""); usage = $0; next }

NR == 2 {
    start(tolower(substr($0, 1, 1)) substr($0, 2, length($0) - 2))
    printf ".SH SYNOPSIS\n.B %s\n.SH DESCRIPTION\n", escaped(usage)
    next
}

/^$/ { next }
/^[A-Z][a-z ]*:$/ { part = toupper(substr($0, 1, length($0) - 1)); print ".SH " part; next }
part == "" { print escaped($0); next }
part == "EXAMPLES" && $1 == "#" { print ".PP\n" escaped(substr($0, 5)); next }
part == "EXAMPLES" { print ".RS\n.EX\n" escaped(substr($0, 3)) "\n.EE\n.RE"; next }

# A term, two blanks, and what it means.
{
    line = substr($0, 3)
    match(line, /  +/)
    print ".TP\n.B " escaped(substr(line, 1, RSTART - 1)) "\n" escaped(substr(line, RSTART + RLENGTH))
    if (part == "COMMANDS")
        others = others " berth-" $1 "(1)"
}

END {
    if (NR < 3)
        exit 1
    see_also((others ? others : "berth(1)") " berth(5) libberth(3)")
}
