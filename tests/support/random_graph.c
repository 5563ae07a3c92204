#include "tests/support/random_graph.h"

#include "tests/support/support.h"

#include <inttypes.h>

#define MAX_STATEMENTS 24
#define MAX_VALUES (8 + 2 * MAX_STATEMENTS)
#define STATES 2
#define DECLARED (STATES + 3)

static const char kernels[] =
    "#define AT(name) ((global float *)(name + name##_at))[get_global_id(0)]\n"
    "#define TENSOR(name) global char *name, ulong name##_at\n"
    "kernel void mix2(TENSOR(a), TENSOR(b), TENSOR(y), TENSOR(s))\n"
    "{ AT(s) = AT(a) * 0.5f; AT(y) = AT(s) - AT(b); }\n"
    "kernel void both(TENSOR(a), TENSOR(b), TENSOR(p), TENSOR(q))\n"
    "{ const float x = AT(a), z = AT(b); AT(p) = x + z; AT(q) = x - z; }\n";

/* Every value is f32[8, 8], and called v0, v1 and so on. The first are the states. */
struct writer {
    uint64_t seed;
    const char *text;
    int64_t values;
    bool shown[MAX_VALUES];
};

/* Recent values are the likeliest, so that chains form. */
static const char *pick(struct writer *w)
{
    return format("v%" PRId64, roll(&w->seed, 2) ? roll(&w->seed, w->values)
                                                 : w->values - 1 - roll(&w->seed, 2));
}

static const char *fresh(struct writer *w)
{
    return format("v%" PRId64, w->values++);
}

/* Halves of values, cut and joined along either axis. */
static const char *rearrangement(struct writer *w, const char *a, const char *b)
{
    const int64_t axis = roll(&w->seed, 2);
    const char *first = format("slice(%s, [0], [4], [%" PRId64 "])", a, axis);
    const char *second =
        format("slice(%s, [4], [8], [%" PRId64 "])", roll(&w->seed, 2) ? a : b, axis);

    switch (roll(&w->seed, 7)) {
    case 0:
        return format("concat(%s, neg(%s), axis=%" PRId64 ")", first, second, axis);
    case 1:
        return format("concat(neg(%s), %s, axis=%" PRId64 ")", second, first, axis);
    case 2:
        return format("reshape(concat(%s, %s, axis=%" PRId64 "), [8, 8])", first, second, 1 - axis);
    case 3:
        return format("sub(expand(slice(%s, [2], [3], [%" PRId64 "]), [8, 8]), %s)", a, axis, b);
    case 4:
        return format("reshape(transpose(reshape(%s, [2, 4, 8]), perm=[1, 0, 2]), [8, 8])", a);
    case 5:
        return format(
            "concat(neg(slice(%s, [1], [8], [1], [2])), slice(%s, [0], [8], [1], [2]), axis=1)", a,
            a);
    default:
        return format("slice(concat(%s, %s, axis=%" PRId64 "), [3], [11], [%" PRId64 "])", a, b,
                      axis, axis);
    }
}

static const char *expression(struct writer *w, const char *a, const char *b, const char *c)
{
    switch (roll(&w->seed, 15)) {
    case 0:
        return format("neg(%s)", a);
    case 1:
        return format("sum(%s, %s, %s)", a, b, c);
    case 2:
        return format("reshape(neg(flatten(%s, axis=0)), shape=[8, 8])", a);
    case 3:
        return format("transpose(%s)", a);
    case 4:
        return format("softmax(matmul(%s, %s))", a, b);
    case 5:
        return format("sub(%s, reduce_max(%s, axes=[1]))", a, b);
    case 6:
    case 9:
    case 10:
    case 11:
        return rearrangement(w, a, b);
    case 7:
    case 8:
        return format("identity(%s)", a);
    default:
        return format("sub(%s, %s)", a, b);
    }
}

static const char *output(struct writer *w, int64_t value)
{
    if (w->shown[value])
        return "";
    w->shown[value] = true;
    return format("output v%" PRId64 "%s", value,
                  value >= DECLARED && roll(&w->seed, 3) == 0 ? " external" : "");
}

static const char *statement(struct writer *w)
{
    const char *a = pick(w);
    const char *b = pick(w);
    const char *value = expression(w, a, b, pick(w));
    const int64_t state = roll(&w->seed, STATES);

    switch (roll(&w->seed, 12)) {
    case 0:
        return format("v%" PRId64 " <- %s", state, a);
    case 1:
        return format("v%" PRId64 " <- %s", state, value);
    case 2:
        return output(w, roll(&w->seed, w->values));
    case 3:
        return format(
            "%s : f32[8, 8] = kernel(\"random.cl\", \"mix2\")(%s, %s) scratch 256 inplace(%s, %s)",
            fresh(w), a, b, a, b);
    case 4:
        value = fresh(w);
        return format("%s : f32[8, 8], %s : f32[8, 8] = kernel(\"random.cl\", \"both\")(%s, %s) "
                      "inplace(%s, %s)",
                      value, fresh(w), a, b, b, a);
    case 5:
        value = fresh(w);
        return format("p%s, q%s = split(%s, axis=%" PRId64
                      ")\n%s = concat(neg(p%s), sub(q%s, 1), axis=%" PRId64 ")",
                      value, value, a, state, value, value, value, state);
    default:
        return format("%s = %s", fresh(w), value);
    }
}

const char *random_graph(uint64_t seed)
{
    struct writer w = {seed, .values = DECLARED};

    write_text("random.cl", kernels);
    w.text = format("state v0 : f32[8, 8] = random(1)\nstate v1 : f32[8, 8] = random(2)\nweight v2 "
                    ": f32[8, 8] = random(3)\n"
                    "input v3 : f32[8, 8]%s\ninput v4 : f32[8, 8]\n",
                    roll(&w.seed, 2) ? " external" : "");
    for (int64_t left = 1 + roll(&w.seed, MAX_STATEMENTS); left > 0; left--)
        w.text = format("%s%s\n", w.text, statement(&w));
    return format("%s%s\n", w.text, output(&w, w.values - 1));
}
