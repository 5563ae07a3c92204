/* Attention for a GPU, and for halves. A work-group takes SIDE queries, and SIDE keys at a time
 * through local memory. Each work-item makes one score of such a square, and every SIDE-th result
 * of its query. */
/* lint: -DWIDTH=1 -DHEAD=64 -DSIDE=8 -include ../../build-aux/lint-stages.cl */
/* lint: -include attention.cl */

#define PITCH (HEAD + 1) /* odd, so that rows lie in different banks */

INLINE struct place place_of(const struct table *table, index matrix, index row, index column)
{
    return moved(moved(matrix_at(table, matrix), &table->rows, row), &table->columns, column);
}

/* Defines a function that gives a stage's value at one place. */
#define STAGE_FUNCTION(name, S)                                                                    \
    INLINE float name(const struct tensors *t, struct place at, float given)                       \
    {                                                                                              \
        S##_ROW(at) S##_LANES(READ_HERE, given) return S##_VALUE;                                  \
    }

STAGE_FUNCTION(query_at, INPUT)
STAGE_FUNCTION(key_at, KEYS)
STAGE_FUNCTION(value_at, VALUES)
STAGE_FUNCTION(score_at, SCORES)
STAGE_FUNCTION(weight_at, WEIGHTS)

INLINE void write_result(const struct tensors *t, struct place at, float sum)
{
    RESULT_ROW(at)
    RESULT_LANES(READ_HERE, sum)
    STORE(RESULT_TYPE, t->y, at.of[RESULT_OPERAND], RESULT_VALUE);
}

/* This work-item's score among the keys from `first`; -inf where there is no such query or key. */
INLINE float score(const struct tensors *t, const struct bth_attention *p, const struct table *keys,
                   const struct table *scores, index matrix, index query, index first,
                   local const float *q, local float (*staged)[PITCH])
{
    const int row = get_local_id(0) / SIDE;
    const int lane = get_local_id(0) % SIDE;
    float sum = 0;

    barrier(CLK_LOCAL_MEM_FENCE);
    for (index i = lane; i < p->depth; i += SIDE)
        staged[row][i] =
            first + row < p->keys ? key_at(t, place_of(keys, matrix, i, first + row), 0) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (index i = 0; i < p->depth; i++)
        sum += q[i] * staged[lane][i];
    return query < p->queries && first + lane < p->keys
               ? score_at(t, place_of(scores, matrix, query, first + lane), sum)
               : -INFINITY;
}

/* Takes a sum that is shifted by its own top into another. */
INLINE float2 merged(float2 a, float2 b)
{
    const float top = LARGER(a.s0, b.s0);

    return (float2)(top, RESCALED(a.s1, a.s0, top) + RESCALED(b.s1, b.s0, top));
}

kernel __attribute__((reqd_work_group_size(SIDE * SIDE, 1, 1))) void attention(ATTENTION_ARGUMENTS)
{
    OPEN_TENSORS;
    local float q[SIDE][PITCH];
    local float staged[SIDE][PITCH];
    local float2 square[SIDE][SIDE];
    const int row = get_local_id(0) / SIDE;
    const int lane = get_local_id(0) % SIDE;
    const index matrix = (index)get_group_id(0) / p.parts;
    const index query = (index)get_group_id(0) % p.parts * SIDE + row;
    const bool has_query = total > 0 && query < p.queries;
    const index key_count = total > 0 ? p.keys : 0;
    float2 whole = (float2)(-INFINITY, 0); /* the top and the total */
    float sums[HEAD / SIDE] = {0};

    for (index i = lane; i < p.depth; i += SIDE)
        q[row][i] = has_query ? query_at(t, place_of(&input, matrix, query, i), 0) : 0;
    for (index first = 0; first < key_count; first += SIDE) {
        const float x = score(t, &p, &keys, &scores, matrix, query, first, q[row], staged);

        whole = merged(whole, (float2)(x, exp(x - SHIFT(x))));
    }
    square[row][lane] = whole;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    whole = square[row][0];
    for (int i = 1; i < SIDE; i++)
        whole = merged(whole, square[row][i]);
    for (index first = 0; first < key_count; first += SIDE) {
        const float x = score(t, &p, &keys, &scores, matrix, query, first, q[row], staged);

        barrier(CLK_LOCAL_MEM_FENCE);
        square[row][lane].s0 = has_query && first + lane < key_count
                                   ? weight_at(t, place_of(&weights, matrix, query, first + lane),
                                               exp(x - SHIFT(whole.s0)) / whole.s1)
                                   : 0;
        for (index i = lane; i < HEAD; i += SIDE)
            staged[row][i] = first + row < key_count && i < p.value_depth
                                 ? value_at(t, place_of(&values, matrix, first + row, i), 0)
                                 : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < SIDE; k++)
            for (int i = 0; i < HEAD / SIDE; i++)
                sums[i] += square[row][k].s0 * staged[k][lane + i * SIDE];
    }
    for (int i = 0; i < HEAD / SIDE; i++)
        if (has_query && lane + i * SIDE < p.value_depth)
            write_result(t, place_of(&result, matrix, query, lane + i * SIDE), sums[i]);
}
