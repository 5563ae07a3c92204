/* Shape rules of MatMul and Gemm, and their fold. */
#include "planner/graph/number.h"
#include "planner/graph/rules.h"

#include <math.h>

#define MAX_FOLDED_TERMS 0x1p22 /* a larger product of constants is left to the device */

static void limit_folding(const struct bth_inference *in, const struct bth_matmul *p)
{
    if ((double)bth_walk_count(&p->batch) * (double)p->m * (double)p->n * (double)p->k >
        MAX_FOLDED_TERMS)
        in->node->folded = false;
}

static enum berth_status mismatch(const struct bth_inference *in, const char *why)
{
    return BTH_BAD(in->error, "mismatched shapes: cannot multiply \"%s\", %s, by \"%s\", %s: %s",
                   in->node->inputs[0]->name, BTH_TYPE_TEXT(bth_operand(in, 0)),
                   in->node->inputs[1]->name, BTH_TYPE_TEXT(bth_operand(in, 1)), why);
}

/* The axes in front of an operand's matrix. */
static struct berth_type batch_of(const struct berth_type *type)
{
    struct berth_type batch = *type;

    batch.rank = type->rank > 2 ? type->rank - 2 : 0;
    return batch;
}

static void walk_batch(struct bth_matmul *p, const struct berth_type *batch,
                       const struct berth_type *a, const struct berth_type *b)
{
    const struct berth_type *const operands[] = {a, b};

    bth_walk_broadcast(&p->batch, batch, operands, BTH_COUNT(operands));
    for (size_t i = 0; i < p->batch.rank; i++) {
        p->batch.loops[i].strides[0] *= p->m * p->k;
        p->batch.loops[i].strides[1] *= p->k * p->n;
    }
    /* Matrices that follow each other and share b are one taller matrix. */
    if (p->batch.rank > 0 && p->batch.loops[p->batch.rank - 1].strides[1] == 0)
        p->m *= bth_walk_pop(&p->batch).count;
}

enum berth_status bth_infer_matmul(const struct bth_inference *in)
{
    const struct berth_type *a = bth_operand(in, 0);
    const struct berth_type *b = bth_operand(in, 1);
    struct berth_type *result = &in->results[0];
    struct bth_matmul *p = NULL;

    if (a->rank == 0 || b->rank == 0)
        return mismatch(in, "a scalar is no matrix");
    BTH_PARAMS(p, in);
    p->m = a->rank > 1 ? a->dims[a->rank - 2] : 1;
    p->k = a->dims[a->rank - 1];
    p->n = b->rank > 1 ? b->dims[b->rank - 1] : 1;
    if (p->k != b->dims[b->rank > 1 ? b->rank - 2 : 0])
        return mismatch(in, "the inner dimensions differ");
    p->a_m = p->k;
    p->b_k = p->n;
    p->a_k = p->b_n = 1;
    p->alpha = 1;

    const struct berth_type a_batch = batch_of(a);
    const struct berth_type b_batch = batch_of(b);
    struct berth_type batch = a_batch;
    if (!bth_broadcast(&batch, &b_batch))
        return mismatch(in, "the batch dimensions do not broadcast");
    *result = batch;
    if (a->rank > 1)
        result->dims[result->rank++] = p->m;
    if (b->rank > 1)
        result->dims[result->rank++] = p->n;
    BTH_TRY(bth_check_result(in));
    walk_batch(p, &batch, &a_batch, &b_batch);
    limit_folding(in, p);
    return BERTH_OK;
}

static enum berth_status add_bias(const struct bth_inference *in, struct bth_matmul *p)
{
    const struct berth_type *c = bth_operand(in, 2);
    struct berth_type wide = in->results[0];

    if (!bth_broadcast(&wide, c) || !berth_type_equal(&wide, &in->results[0]))
        return BTH_BAD(in->error, "mismatched shapes: c is %s, which does not broadcast to %s",
                       BTH_TYPE_TEXT(c), BTH_TYPE_TEXT(&in->results[0]));
    p->c_m = bth_broadcast_stride(c, 0, 2);
    p->c_n = bth_broadcast_stride(c, 1, 2);
    p->beta = bth_attribute_real(in->node, "beta", 1);
    return BERTH_OK;
}

enum berth_status bth_infer_gemm(const struct bth_inference *in)
{
    const struct berth_type *a = bth_operand(in, 0);
    const struct berth_type *b = bth_operand(in, 1);
    const bool flip_a = bth_attribute_integer(in->node, "transA", 0) != 0;
    const bool flip_b = bth_attribute_integer(in->node, "transB", 0) != 0;
    struct bth_matmul *p = NULL;

    if (a->rank != 2 || b->rank != 2)
        return mismatch(in, "both must be matrices");
    BTH_PARAMS(p, in);
    p->m = a->dims[flip_a];
    p->k = a->dims[!flip_a];
    p->n = b->dims[!flip_b];
    if (p->k != b->dims[flip_b])
        return mismatch(in, "the inner dimensions differ");
    p->a_m = flip_a ? 1 : p->k;
    p->a_k = flip_a ? p->m : 1;
    p->b_k = flip_b ? 1 : p->n;
    p->b_n = flip_b ? p->k : 1;
    p->alpha = bth_attribute_real(in->node, "alpha", 1);
    in->results[0] = (struct berth_type){a->dtype, 2, {p->m, p->n}};
    if (in->node->inputs[2])
        BTH_TRY(add_bias(in, p));
    if (!bth_dtype_is(a->dtype, BTH_FLOAT) &&
        (p->alpha != floor(p->alpha) || p->beta != floor(p->beta)))
        return BTH_FAIL(in->error, BERTH_UNSUPPORTED, "integers need a whole alpha and beta");
    limit_folding(in, p);
    return BERTH_OK;
}

/* sum + a * b */
static struct bth_number add_product(enum berth_dtype dtype, struct bth_number sum,
                                     struct bth_number a, struct bth_number b)
{
    return bth_number_combine(BTH_ADD, dtype, sum, bth_number_combine(BTH_MUL, dtype, a, b));
}

enum berth_status bth_fold_matmul(const struct bth_folding *fold)
{
    const struct bth_matmul *p = fold->node->params;
    const struct berth_type *result = &fold->node->outputs[0]->type;
    const enum berth_dtype dtype = result->dtype;
    const int64_t count = bth_type_count(result);

    for (int64_t i = 0; i < count; i++) {
        const int64_t row = i / p->n % p->m;
        const int64_t column = i % p->n;
        const int64_t a = bth_walk_offset(&p->batch, 0, i / p->n / p->m) + row * p->a_m;
        const int64_t b = bth_walk_offset(&p->batch, 1, i / p->n / p->m) + column * p->b_n;
        struct bth_number sum = {0};

        for (int64_t k = 0; k < p->k; k++)
            sum = add_product(dtype, sum, bth_number_load(dtype, fold->inputs[0], a + k * p->a_k),
                              bth_number_load(dtype, fold->inputs[1], b + k * p->b_k));
        sum = bth_number_combine(BTH_MUL, dtype, sum, bth_number_load(BERTH_F64, &p->alpha, 0));
        if (p->beta != 0)
            sum = add_product(
                dtype, sum, bth_number_load(BERTH_F64, &p->beta, 0),
                bth_number_load(dtype, fold->inputs[2], row * p->c_m + column * p->c_n));
        bth_number_store(dtype, fold->output, i, sum);
    }
    return BERTH_OK;
}
