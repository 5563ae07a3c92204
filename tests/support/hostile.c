#include "tests/support/hostile.h"

const struct hostile_name hostile_names[] = {
    {"</script><script>window.broken=1</script>"},
    {"<img src=x onerror='window.broken=1'>"},
    {"<!--<script>"},
    {"]]></title>&amp;-->"},
    {"\"quoted\", 'twice'"},
    {"*/ #error /*"},
    {"?\?/"},
    {"ends in \\"},
    {"%s%n%2C @P"},
    {"=1+1"},
    {"'@SUM(A1);=1"},
    {" blanks "},
    {"a-b"},
    {"a.b"},
    {"a_b"},
    {"__proto__"},
    {"na\xC3\xAFve \xF0\x9F\x98\x80"},
    {"two\n#error lines\r", "two\\x0a#error lines\\x0d"},
    {"\x1B[2J\x01"
     "7\x7F",
     "\\x1b[2J\\x017\\x7f"},
    {"\xE2\x80\xA8\xEF\xBF\xBF\xC2\x85", "\\xe2\\x80\\xa8\\xef\\xbf\\xbf\\xc2\\x85"},
    {NULL},
};

const char *hostile_graph(void)
{
    const char *dsl = "input x : f32[256]\n";
    const char *last = "x";

    for (const struct hostile_name *each = hostile_names; each->name; each++) {
        const char *quoted = "";

        for (const char *c = each->name; *c; c++)
            quoted = *c & 0x80 ? format("%s%c", quoted, *c) : format("%s\\x%02X", quoted, *c);
        dsl = format("%s\"%s\" = add(%s, 1)\n", dsl, quoted, last);
        last = format("\"%s\"", quoted);
    }
    return format("%sy = add(%s, 1)\noutput y\n", dsl, last);
}
