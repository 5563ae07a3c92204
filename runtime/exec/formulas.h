/* Elementwise operators as expressions in OpenCL C. */
#ifndef BTH_EXEC_FORMULAS_H
#define BTH_EXEC_FORMULAS_H

#include "planner/graph/op.h"

/* The expression needs only prelude.cl and these names:
 *
 *   a, b, c, d, e   the node's operands, without those that are left out; each a VALUE of its type
 *   alpha, beta     floats
 *   number          the type of a
 *
 * Its value must be converted to the result's VALUE. Where the operands and the result are all
 * f32, the operands and `number` may be `vector` instead. */
struct bth_formula {
    const char *expression; /* NULL if the node has none */
    float alpha;
    float beta;
    /* Sum, Mean, Max and Min: a is the result so far, and b the next operand. Then alpha is 1 for
     * all but the last operand; a single operand is the result. */
    bool chained;
};

/* Every BTH_ELEMENTWISE operator has one. So has BatchNormalization, whose b to e go by channel. */
struct bth_formula bth_formula_of(const struct bth_node *node);

#endif
