/* Reductions, global pools and softmax, each a row of macros for reduce.cl. */
#include "runtime/exec/lower.h"

#include <string.h>

#define LONG_ROW 1024 /* elements that are worth a work-item of a CPU, or a large team of a GPU */
#define SHORT_ROWS 64 /* for one work-item of a CPU */
#define SMALL_TEAM 32
#define LARGE_TEAM 256

#define MEAN "IS_INTEGER && n == 0 ? 0 : total / (number)n"

/* clang-format off */
static const struct recipe {
    const char *op;
    const char *start;
    const char *map;
    const char *combine;
    const char *finish;
    bool shifted;
    bool each;
} recipes[] = {
    {"GlobalAveragePool", "0", "x", "SUM", MEAN},
    {"GlobalMaxPool", "LOWEST(Y)", "x", "LARGER", "total"},
    {"LogSoftmax", "0", "exp(x - top)", "SUM", "x - top - log(total)", true, true},
    {"ReduceL1", "0", "x < 0 ? -x : x", "SUM", "total"},
    {"ReduceL2", "0", "x * x", "SUM", "sqrt(total)"},
    {"ReduceLogSum", "0", "x", "SUM", "log(total)"},
    {"ReduceLogSumExp", "0", "exp(x - top)", "SUM", "top + log(total)", true},
    {"ReduceMax", "LOWEST(Y)", "x", "LARGER", "total"},
    {"ReduceMean", "0", "x", "SUM", MEAN},
    {"ReduceMin", "HIGHEST(Y)", "x", "SMALLER", "total"},
    {"ReduceProd", "1", "x", "PRODUCT", "total"},
    {"ReduceSum", "0", "x", "SUM", "total"},
    {"ReduceSumSquare", "0", "x * x", "SUM", "total"},
    {"Softmax", "0", "exp(x - top)", "SUM", "exp(x - top) / total", true, true},
};
/* clang-format on */

/* A team shares the innermost of the reduced loops. */
static int64_t team_for(const struct bth_device *device, int64_t length)
{
    int64_t team = bth_on_cpu(device) || length < SMALL_TEAM ? 1
                   : length < LONG_ROW                       ? SMALL_TEAM
                                                             : LARGE_TEAM;

    while ((size_t)team > device->max_group_size)
        team /= 2;
    return team;
}

static enum berth_status lower_recipe(const struct bth_lowering *l, const struct recipe *recipe)
{
    const enum berth_dtype dtype = l->node->outputs[0]->type.dtype;
    /* Kept and reduced loops alternate, so neither has more than a nest holds. */
    struct bth_reduction walks = *(const struct bth_reduction *)l->node->params;
    const struct bth_nest kept = bth_take_nest(&walks.kept);
    const struct bth_nest reduced = bth_take_nest(&walks.reduced);
    const cl_long count = bth_nest_count(&reduced);
    const int64_t team = team_for(l->device, reduced.counts[0]);
    struct bth_kernel_call call = {
        "reduce",
        {bth_source_reduce},
        .work = bth_nest_count(&kept),
        .chunk = count < LONG_ROW ? SHORT_ROWS : 1,
        .tensors = {{l->node->outputs[0]}, {l->node->inputs[0]}},
        .tensor_count = 2,
        .values = {BTH_VALUE(kept), BTH_VALUE(reduced), BTH_VALUE(count)}};

    if (team > 1) {
        call.items = call.work * team;
        call.group = team;
    }
    bth_define_type(&call, "Y", dtype);
    bth_define_rank(l, &call, "nest", kept.rank);
    bth_define(&call, "IS_INTEGER", "%d", bth_dtype_is(dtype, BTH_INTEGER));
    bth_define(&call, "TEAM", "%" PRId64, team);
    bth_define(&call, "START", "(%s)", recipe->start);
    bth_define(&call, "MAP", "(%s)", recipe->map);
    bth_define(&call, "COMBINE", "%s", recipe->combine);
    bth_define(&call, "FINISH", "(%s)", recipe->finish);
    bth_define(&call, "SHIFTED", "%d", recipe->shifted);
    bth_define(&call, "EACH", "%d", recipe->each);
    return bth_call_kernel(l, &call, bth_vector_width(l->device, dtype));
}

enum berth_status bth_lower_reduction(const struct bth_lowering *l)
{
    for (size_t i = 0; i < BTH_COUNT(recipes); i++)
        if (strcmp(recipes[i].op, l->node->op->name) == 0)
            return lower_recipe(l, &recipes[i]);
    return BTH_FAIL(l->error, BERTH_UNSUPPORTED, "running it is unsupported");
}
