/* y = EXPRESSION of the operands a to e, of which there are OPERANDS, and of alpha and beta.
 * The expression is on scalars or on vectors; either way their type is `number`. */
/* lint: -DWIDTH=8 -DRANK=2 -DB=f32 -DC=f32 -DD=f32 -DE=f32 -DOPERANDS=5 */
/* lint: -DEXPRESSION=(a+b+c+d+e+alpha+beta) */

/* Operands that the operator lacks repeat the first, and cost nothing. */
#define READ(READER)                                                                               \
    const READER##_TYPE(A) a = READER(A, a_data, 0);                                               \
    const READER##_TYPE(B) b = OPERANDS > 1 ? READER(B, b_data, 1) : 0;                            \
    const READER##_TYPE(C) c = OPERANDS > 2 ? READER(C, c_data, 2) : 0;                            \
    const READER##_TYPE(D) d = OPERANDS > 3 ? READER(D, d_data, 3) : 0;                            \
    const READER##_TYPE(E) e = OPERANDS > 4 ? READER(E, e_data, 4) : 0

#define ONE_TYPE(T) VALUE(T)
#define ONE(T, data, k) LOAD(T, data, at[k] + (moves[k] ? i : 0))
#define MANY_TYPE(T) vector
#define MANY(T, data, k) (moves[k] ? LOAD_VECTOR(data + at[k] + i) : (vector)data[at[k]])

KERNEL void elementwise(long total, TENSOR(y), TENSOR(a_data), TENSOR(b_data), TENSOR(c_data),
                        TENSOR(d_data), TENSOR(e_data), struct bth_nest nest, float alpha,
                        float beta)
{
    OPEN(Y, y);
    OPEN(A, a_data);
    OPEN(B, b_data);
    OPEN(C, c_data);
    OPEN(D, d_data);
    OPEN(E, e_data);

    for (struct run run = first_run(total); next_run(&run, nest.counts[0]);) {
        index at[BTH_NEST_OPERANDS];
        bool moves[BTH_NEST_OPERANDS]; /* along a row, an operand's stride is 1 or 0 */
        index i = 0;

        UNROLLED_FOR (int k = 0; k < BTH_NEST_OPERANDS; k++) {
            moves[k] = nest.strides[k][0] != 0;
            at[k] = moves[k] ? run.column : 0;
        }
        LOCATE(nest, 1, RANK, run.row, at, OPERANDS);
#if WIDTH > 1
        for (; i + WIDTH <= run.count; i += WIDTH) {
            typedef vector number;
            READ(MANY);
            STORE_VECTOR(y + run.first + i, EXPRESSION);
        }
#endif
        for (; i < run.count; i++) {
            typedef VALUE(A) number;
            READ(ONE);
            STORE(Y, y, run.first + i, (VALUE(Y))(EXPRESSION));
        }
    }
}
