#include "tests/support/random_network.h"

#include "tests/support/support.h"

#include <math.h>
#include <string.h>

#define LAYERS 12
#define RANK 4

/* An image: batch, channels, height and width. No extent but the batch's is below 2. */
struct value {
    const char *text;
    int dims[RANK];
};

struct writer {
    uint64_t seed;
    const char *text;
    struct value values[1 + LAYERS];
    bool read[1 + LAYERS];
    int count;
    int weights;
};

static int below(struct writer *w, int limit)
{
    return (int)roll(&w->seed, limit);
}

static struct value take(struct writer *w, int index)
{
    w->read[index] = true;
    return w->values[index];
}

/* The oldest value with the dims of `x`, but for one axis or -1. It may be `x` itself. */
static struct value partner(struct writer *w, struct value x, int free_axis)
{
    for (int i = 0;; i++) {
        if (free_axis >= 0)
            x.dims[free_axis] = w->values[i].dims[free_axis];
        if (memcmp(x.dims, w->values[i].dims, sizeof x.dims) == 0)
            return take(w, i);
    }
}

/* Its values keep a sum of `terms` products near 1. */
static const char *weight(struct writer *w, const char *dims, int terms)
{
    const int number = w->weights++;
    const double limit = sqrt(2.0 / terms);

    w->text = format("%sweight w%d : f32[%s] = random(%d, %.3f, %.3f)\n", w->text, number, dims,
                     number, -limit, limit);
    return format("w%d", number);
}

/* Names a value that an expression reads twice. */
static const char *named(struct writer *w, const char *expression)
{
    w->text = format("%st%d = %s\n", w->text, w->count, expression);
    return format("t%d", w->count);
}

static struct value with_text(struct value x, const char *text)
{
    x.text = text;
    return x;
}

static struct value convolution(struct writer *w, struct value x)
{
    const int pad = below(w, 2);
    const int taps = 1 + 2 * pad;
    const int groups = below(w, 3) ? 1 : x.dims[1];
    const int depth = x.dims[1] / groups;

    if (below(w, 2))
        x.dims[1] = groups > 1 ? 2 * groups : 2 + below(w, 20);
    const char *kernel =
        weight(w, format("%d, %d, %d, %d", x.dims[1], depth, taps, taps), depth * taps * taps);
    return with_text(x, format("conv(%s, %s, %s, group=%d, pads=[%d, %d, %d, %d])", x.text, kernel,
                               weight(w, format("%d", x.dims[1]), 8), groups, pad, pad, pad, pad));
}

static struct value activation(struct writer *w, struct value x)
{
    if (below(w, 2))
        return with_text(x, format("relu(%s)", x.text));
    return with_text(x, format("mul(mul(%s, 0.5), add(erf(%s), 1))", x.text, x.text));
}

static struct value batch_norm(struct writer *w, struct value x)
{
    const char *s = weight(w, format("%d", x.dims[1]), 2);

    return with_text(
        x, format("batch_normalization(%s, %s, %s, neg(%s), exp(%s))", x.text, s, s, s, s));
}

static struct value residual(struct writer *w, struct value x)
{
    return with_text(x, format("add(%s, %s)", x.text, partner(w, x, -1).text));
}

static struct value gate(struct writer *w, struct value x)
{
    return with_text(
        x, format("mul(%s, sigmoid(global_average_pool(%s)))", partner(w, x, -1).text, x.text));
}

static struct value pool(struct writer *w, struct value x)
{
    if (x.dims[2] < 4 || x.dims[3] < 4)
        return residual(w, x);
    x.dims[2] /= 2;
    x.dims[3] /= 2;
    return with_text(x, format("%s_pool(%s, kernel_shape=[2, 2], strides=[2, 2])",
                               below(w, 2) ? "max" : "average", x.text));
}

static struct value concat(struct writer *w, struct value x)
{
    const int axis = below(w, 2) ? 1 : below(w, RANK);
    const struct value other = partner(w, x, axis);

    x.dims[axis] += other.dims[axis];
    return with_text(x, format("concat(%s, %s, axis=%d)", other.text, x.text, axis));
}

static struct value slice(struct writer *w, struct value x)
{
    const int axis = 1 + below(w, RANK - 1);
    const int end = x.dims[axis];
    const int step = end > 5 ? 1 + below(w, 2) : 1;
    const int start = below(w, end / 2);

    x.dims[axis] = (end - start + step - 1) / step;
    return with_text(x,
                     format("slice(%s, [%d], [%d], [%d], [%d])", x.text, start, end, axis, step));
}

static struct value transpose(struct writer *w, struct value x)
{
    const bool to_last = below(w, 2);
    const int *d = x.dims;

    return to_last ? (struct value){format("transpose(%s, perm=[0, 2, 3, 1])", x.text),
                                    {d[0], d[2], d[3], d[1]}}
                   : (struct value){format("transpose(%s, perm=[0, 2, 1, 3])", x.text),
                                    {d[0], d[2], d[1], d[3]}};
}

static struct value shuffle(struct writer *w, struct value x)
{
    const int *d = x.dims;

    if (d[1] % 2)
        return concat(w, x);
    return with_text(x, format("reshape(transpose(reshape(%s, [%d, 2, %d, -1]), perm=[0, 2, 1, "
                               "3]), [%d, %d, %d, %d])",
                               x.text, d[0], d[1] / 2, d[0], d[1], d[2], d[3]));
}

static struct value linear(struct writer *w, struct value x)
{
    const int depth = x.dims[3];

    if (below(w, 2))
        x.dims[3] = 2 + below(w, 40);
    const char *matrix = weight(w, format("%d, %d", depth, x.dims[3]), depth);
    return with_text(x, format("add(matmul(%s, %s), %s)", x.text, matrix,
                               weight(w, format("%d", x.dims[3]), 8)));
}

static struct value norm(struct writer *w, struct value x)
{
    const int axis = below(w, 2) ? 1 : 3;
    const char *d = named(w, format("sub(%s, reduce_mean(%s, axes=[%d]))", x.text, x.text, axis));

    return with_text(
        x, format("div(%s, sqrt(add(reduce_mean(mul(%s, %s), axes=[%d]), 0.1)))", d, d, d, axis));
}

static struct value attention(struct writer *w, struct value x)
{
    const char *keys = partner(w, x, 2).text;

    return with_text(x, format("matmul(softmax(div(matmul(%s, transpose(%s, perm=[0, 1, 3, 2])), "
                               "%d)), %s)",
                               x.text, keys, x.dims[3], keys));
}

static struct value (*const layers[])(struct writer *, struct value) = {
    convolution, convolution, convolution, activation, activation, batch_norm,
    residual,    residual,    gate,        pool,       concat,     concat,
    slice,       transpose,   shuffle,     linear,     norm,       attention};

const char *random_network(uint64_t seed)
{
    struct writer w = {seed, .values = {{"v0"}}, .count = 1};
    int *dims = w.values[0].dims;

    for (int axis = 0; axis < RANK; axis++)
        dims[axis] = axis == 0 ? 1 + below(&w, 2) : 2 + below(&w, 6 * axis);
    w.text = format("input v0 : f32[%d, %d, %d, %d]\n", dims[0], dims[1], dims[2], dims[3]);
    for (; w.count <= LAYERS; w.count++) {
        const struct value x = take(&w, below(&w, 4) ? w.count - 1 : below(&w, w.count));
        const struct value y = layers[below(&w, COUNT(layers))](&w, x);

        w.text = format("%sv%d = %s\n", w.text, w.count, y.text);
        w.values[w.count] = with_text(y, format("v%d", w.count));
    }
    for (int i = 0; i < w.count; i++)
        if (!w.read[i] || below(&w, LAYERS) == 0)
            w.text = format("%soutput v%d\n", w.text, i);
    return w.text;
}
