/* Convolutions and matrix products, all as struct bth_product. */
#include "runtime/exec/lower.h"

#define VECTORS 3        /* of columns, in a work-item of product_vector.cl */
#define MIN_PART_ROWS 64 /* each part of the rows copies b's panels again */
#define ITEMS_PER_UNIT 8 /* enough for the cores to end together */
#define HELD 4           /* rows and columns, in a work-item of product_tiled.cl */
#define TILED_BLOCK 32   /* lanes that it loads together */

struct product {
    struct bth_product p;
    struct bth_walk batch; /* over a, b, y and c */
    const struct bth_tensor *a;
    const struct bth_tensor *b;
    bool convolves;
    double alpha;
    double beta;
    int64_t y_first;
    int64_t reach;
};

/* AVX-512 has 32 vector registers, and the others may have only 16. */
static int64_t rows_held(int64_t width)
{
    return width == 16 ? 8 : 4;
}

static int64_t volume(const int64_t *box)
{
    return box[0] * box[1] * box[2];
}

struct bth_weight_layout bth_wanted_layout(const struct bth_device *device,
                                           const struct bth_node *node)
{
    bth_lowerer *lower = bth_lowerer_of(node);
    const int64_t width = bth_vector_width(device, node->outputs[0]->type.dtype);

    if (lower == bth_lower_matmul) {
        const struct bth_matmul *m = node->params;

        return (struct bth_weight_layout){
            width > 1 ? width : TILED_BLOCK, m->n, m->b_n, 1, m->k, m->b_k};
    }
    if (lower != bth_lower_conv && lower != bth_lower_conv_transpose)
        return (struct bth_weight_layout){0};
    const struct bth_window *w = node->params;
    const int64_t lanes = w->out_channels / w->groups;
    const int64_t channels = w->in_channels / w->groups;
    const int64_t taps = volume(w->kernel);
    return (struct bth_weight_layout){width > 1 ? rows_held(width) : TILED_BLOCK,
                                      lanes,
                                      lower == bth_lower_conv ? channels * taps : taps,
                                      taps,
                                      channels,
                                      lower == bth_lower_conv ? taps : lanes * taps};
}

/* The second operand, packed if it was uploaded so. `kernel` is the box of its taps. */
static struct bth_factor second_factor(const struct bth_lowering *l, const int64_t *kernel)
{
    const struct bth_weight_layout layout = bth_wanted_layout(l->device, l->node);
    const int64_t block = l->setup->layouts[bth_planned(l->setup, l->node->inputs[1])].block;
    const int64_t tap = block ? layout.channels : 1;

    return (struct bth_factor){block,
                               layout.lanes,
                               layout.taps * layout.channels,
                               layout.lane_stride,
                               block ? 1 : layout.channel_stride,
                               0,
                               {kernel[1] * kernel[2] * tap, kernel[2] * tap, tap}};
}

static void share_among_cores(const struct bth_lowering *l, struct bth_product *p, int64_t width,
                              struct bth_kernel_call *call)
{
    const int64_t rows = rows_held(width);
    const int64_t blocks = bth_ceil_div(p->a.lanes, rows);

    p->column_parts = bth_ceil_div(p->b.lanes, VECTORS * width);
    const int64_t strips = bth_nest_count(&p->batch) * p->column_parts;
    const int64_t wanted =
        bth_ceil_div(ITEMS_PER_UNIT * (int64_t)BTH_MAX(l->device->about.compute_units, 1), strips);
    const int64_t parts = BTH_MIN(wanted, bth_ceil_div(p->a.lanes, MIN_PART_ROWS));
    p->row_parts = bth_ceil_div(blocks, bth_ceil_div(blocks, parts));
    call->files[1] = bth_source_product_vector;
    call->work = strips * p->row_parts;
    bth_define(call, "ROWS", "%" PRId64, rows);
    bth_define(call, "VECTORS", "%d", VECTORS);
}

/* Takes the largest tiles that still keep the device busy. */
static void share_among_groups(const struct bth_lowering *l, struct bth_product *p,
                               struct bth_kernel_call *call)
{
    for (int64_t side = bth_on_cpu(l->device) ? 4 : 16;; side /= 2) {
        p->row_parts = bth_ceil_div(p->a.lanes, side * HELD);
        p->column_parts = bth_ceil_div(p->b.lanes, side * HELD);
        call->work = bth_nest_count(&p->batch) * p->row_parts * p->column_parts;
        call->group = side * side;
        if (side == 4 ||
            ((size_t)call->group <= l->device->max_group_size &&
             (side == 8 || call->work >= 2 * (int64_t)l->device->about.compute_units))) {
            bth_define(call, "SIDE", "%" PRId64, side);
            break;
        }
    }
    call->files[1] = bth_source_product_tiled;
    call->items = call->work * call->group;
    bth_define(call, "HELD", "%d", HELD);
}

/* A factor as the kernel computes with it: VALUE(Y) of prelude.cl. */
static struct bth_bytes scalar(enum berth_dtype dtype, double value, uint64_t *storage)
{
    const bool wide = bth_dtype_size(dtype) == sizeof(uint64_t);

    if (bth_dtype_is(dtype, BTH_FLOAT))
        bth_store_real(wide ? BERTH_F64 : BERTH_F32, storage, 0, value);
    else
        bth_store_real(wide ? BERTH_I64 : BERTH_I32, storage, 0, value);
    return (struct bth_bytes){storage, wide ? sizeof(uint64_t) : sizeof(uint32_t)};
}

static enum berth_status lower_product(const struct bth_lowering *l, struct product *product)
{
    const struct bth_tensor *y = l->node->outputs[0];
    const struct bth_tensor *c = l->node->input_count > 2 ? l->node->inputs[2] : NULL;
    const int64_t width = bth_vector_width(l->device, y->type.dtype);
    struct bth_product *p = &product->p;
    uint64_t factors[2];
    struct bth_kernel_call call = {
        "product",
        {bth_source_product},
        .reach = product->reach,
        .outer = product->batch,
        .tensors = {{y, 2, product->y_first}, {product->a, 0}, {product->b, 1}, {c, 3}},
        .tensor_count = 4,
        .values = {BTH_VALUE(*p), scalar(y->type.dtype, product->alpha, &factors[0]),
                   scalar(y->type.dtype, product->beta, &factors[1])}};

    p->batch = bth_take_nest(&call.outer);
    p->has_c = c != NULL;
    if (width > 1)
        share_among_cores(l, p, width, &call);
    else
        share_among_groups(l, p, &call);
    bth_define_type(&call, "Y", y->type.dtype);
    bth_define_rank(l, &call, "p.batch", p->batch.rank);
    bth_define(&call, "CONVOLVES", "%d", product->convolves);
    return bth_call_kernel(l, &call, width);
}

enum berth_status bth_lower_matmul(const struct bth_lowering *l)
{
    static const int64_t one_tap[] = {1, 1, 1};
    const struct bth_matmul *m = l->node->params;
    struct product product = {{.window = {.in = {1, 1, 1}, .out = {1, 1, m->n}, .taps = {1, 1, 1}},
                               .a = {0, m->m, m->k, m->a_m, m->a_k},
                               .b = second_factor(l, one_tap),
                               .channels = m->k,
                               .y_row = m->n,
                               .y_strides = {0, 0, 1},
                               .y_dense = true,
                               .c_row = m->c_m,
                               .c_column = m->c_n},
                              m->batch,
                              l->node->inputs[0],
                              l->node->inputs[1],
                              false,
                              m->alpha,
                              m->beta};
    int64_t stride = m->m * m->n;

    for (size_t i = product.batch.rank; i-- > 0; stride *= product.batch.loops[i].count)
        product.batch.loops[i].strides[2] = stride;
    return lower_product(l, &product);
}

static struct product convolution(const struct bth_lowering *l)
{
    const struct bth_window *w = l->node->params;
    const int64_t in = volume(w->in);
    const int64_t out = volume(w->out);
    struct product product = {{.window = bth_sliding_of(w),
                               .a = second_factor(l, w->kernel),
                               .b = {.lanes = out, .channel_stride = in},
                               .channels = w->in_channels / w->groups,
                               .y_row = out,
                               .y_strides = {w->out[1] * w->out[2], w->out[2], 1},
                               .y_dense = true,
                               .c_row = 1},
                              .a = l->node->inputs[1],
                              .b = l->node->inputs[0],
                              .convolves = true,
                              .alpha = 1,
                              .beta = 1,
                              .reach = bth_window_reach(w)};
    const struct bth_factor *a = &product.p.a;

    bth_walk_add(&product.batch,
                 (struct bth_loop){w->batch, {0, w->in_channels * in, w->out_channels * out}});
    bth_walk_add(&product.batch, (struct bth_loop){w->groups,
                                                   {a->lanes * a->depth, product.p.channels * in,
                                                    a->lanes * out, a->lanes}});
    return product;
}

enum berth_status bth_lower_conv(const struct bth_lowering *l)
{
    struct product product = convolution(l);

    return lower_product(l, &product);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b != 0) {
        const int64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

/* Narrows one axis to the results phase, phase + stride, and so on. They all use the same evenly
 * spaced taps, on inputs that run backwards: a plain convolution, with no zeros to multiply. */
static void take_phase(const struct bth_window *w, size_t axis, int64_t phase,
                       struct product *product)
{
    struct bth_product *p = &product->p;
    const int64_t stride = w->stride[axis];
    const int64_t divisor = common_divisor(stride, w->dilation[axis]);
    const int64_t spacing = stride / divisor;
    const int64_t position = phase + w->pad_begin[axis];
    int64_t tap = position % divisor == 0 ? 0 : w->kernel[axis];

    while (tap < w->kernel[axis] && (position - tap * w->dilation[axis]) % stride != 0)
        tap++;
    p->window.out[axis] = bth_ceil_div(w->out[axis] - phase, stride);
    p->window.taps[axis] = bth_ceil_div(w->kernel[axis] - tap, spacing);
    p->window.stride[axis] = 1;
    p->window.dilation[axis] = -(w->dilation[axis] / divisor);
    p->window.pad[axis] = (tap * w->dilation[axis] - position) / stride;
    p->a.first_tap += tap * p->a.tap_strides[axis];
    p->a.tap_strides[axis] *= BTH_MIN(spacing, w->kernel[axis]);
    product->y_first += phase * p->y_strides[axis];
    p->y_strides[axis] *= BTH_MIN(stride, w->out[axis]);
    p->y_dense &= stride == 1;
}

enum berth_status bth_lower_conv_transpose(const struct bth_lowering *l)
{
    const struct bth_window *w = l->node->params;
    int64_t phases[BTH_SPATIAL];

    for (size_t axis = 0; axis < BTH_SPATIAL; axis++)
        phases[axis] = BTH_MIN(w->stride[axis], w->out[axis]);
    for (int64_t number = 0; number < volume(phases); number++) {
        struct product product = convolution(l);
        int64_t rest = number;

        for (size_t axis = 0; axis < BTH_SPATIAL; rest /= phases[axis++])
            take_phase(w, axis, rest % phases[axis], &product);
        product.p.b.lanes = volume(product.p.window.out);
        BTH_TRY(lower_product(l, &product));
    }
    return BERTH_OK;
}
