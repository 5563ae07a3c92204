# What help.awk and markdown.awk share. Both take the variables page, section and version.

function escaped(text,    result, i, c) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        result = result (c == "\\" ? "\\e" : c == "-" ? "\\-" : c == "'" ? "\\(aq" : c)
    }
    return (result ~ /^\./ ? "\\&" : "") result
}

function start(summary) {
    printf ".\\\" -*- coding: utf-8 -*-\n.TH %s %s \"\" \"berth %s\"\n", toupper(page), section, version
    printf ".nh\n.ad l\n.SH NAME\n%s \\- %s\n", escaped(page), escaped(summary)
}

function see_also(pages,    names, count, i) {
    count = split(pages, names, " ")
    print ".SH SEE ALSO"
    for (i = 1; i <= count; i++) {
        sub(/\(/, " (", names[i])
        print ".BR " escaped(names[i]) (i < count ? "," : "")
    }
}
