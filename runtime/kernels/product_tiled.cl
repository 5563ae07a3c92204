/* Convolution and matrix product for a GPU, and for every type that has no vector kernel.
 *
 * A work-group of SIDE x SIDE makes a square of sums, and each work-item HELD x HELD of it, in
 * registers. Both factors pass through local memory, DEPTH at a time. With a pool, the group's
 * columns are the pool's results, and it makes one square after another of the sums under them.
 */
/* lint: -DWIDTH=1 -DCONVOLVES=1 -DPOOLS=1 -DAVERAGES=1 -DCOMBINE=SUM -DSIDE=8 -DHELD=4 */
/* lint: -include ../../build-aux/lint-stages.cl -include product.cl */

#define TILE (SIDE * HELD)
#define DEPTH 16
#define FOR_HELD(i) UNROLLED_FOR (int i = 0; i < HELD; i++)

typedef VALUE(Y) element;

struct job {
    const struct bth_product *p;
    const struct table *result;
    const struct table *input;
    struct place matrix;
    struct place image;
    struct box box; /* its points are the columns */
    index first_row;
    index depth;
    element alpha;
    element beta;
};

/* A step along the depth: a channel of a tap. */
struct step {
    index tap;
    index channel;
    struct point where;
};

INLINE void advance(struct step *step, index steps, const struct bth_product *p)
{
    step->channel += steps;
    if (CONVOLVES && step->channel >= p->channels) {
        step->tap += step->channel / p->channels;
        step->channel %= p->channels;
        step->where = point_at(step->tap, p->window.taps);
    }
}

INLINE struct lane row_of_a(const struct job *job, index row)
{
    const struct place first = {{0}};
    const struct lane plain = {CONVOLVES
                                   ? row * job->p->lane_stride
                                   : moved(first, &job->result->rows, row).of[FACTOR_A_OPERAND],
                               1};

    return CONVOLVES && job->p->block ? packed_lane(job->p, row) : plain;
}

#if CONVOLVES
typedef struct point column_of_b;
#define COLUMN_OF_B(job, column) point_in(&(job)->box, column)

INLINE element read_b(const struct tensors *t, const struct job *job, struct point result,
                      const struct step *step)
{
    const index offset = input_offset(job->p, result, step->where);

    if (offset < 0)
        return FILL;
    const struct place at = moved(job->image, &job->input->rows, step->channel);
    const element x = LOAD(Y, IMAGE, at.of[IMAGE_OPERAND] + offset);
    INPUT_ROW(at)
    INPUT_LANES(READ_IMAGE, 0)
    return INPUT_VALUE;
}
#else
typedef struct lane column_of_b;
#define COLUMN_OF_B(job, column) lane_of_b(job, column)

INLINE struct lane lane_of_b(const struct job *job, index column)
{
    const struct place first = {{0}};
    const struct lane plain = {moved(first, &job->result->columns, column).of[FACTOR_B_OPERAND], 1};

    return job->p->block ? packed_lane(job->p, column) : plain;
}

INLINE element read_b(const struct tensors *t, const struct job *job, struct lane column,
                      const struct step *step)
{
    return LOAD(Y, FACTOR_B,
                job->matrix.of[FACTOR_B_OPERAND] + column.start +
                    step->channel * job->p->b_step * column.scale);
}
#endif

/* A work-item loads one lane of each tile, at every `loaders`-th step of the depth. */
INLINE void multiply(const struct tensors *t, const struct job *job, index first_column,
                     local element (*a_tile)[TILE], local element (*b_tile)[TILE],
                     element (*sums)[HELD])
{
    const struct bth_product *p = job->p;
    const int member = get_local_id(0);
    const int loaders = SIDE * SIDE / TILE;
    const int lane = member % TILE;
    const bool has_row = job->first_row + lane < p->rows;
    const bool has_column = first_column + lane < volume(job->box.size);
    const struct lane row = row_of_a(job, has_row ? job->first_row + lane : 0);
    const column_of_b column = COLUMN_OF_B(job, has_column ? first_column + lane : 0);
    struct step step = {0};

    FOR_HELD (i)
        FOR_HELD (j)
            sums[i][j] = 0;
    if (job->depth > 0)
        advance(&step, member / TILE, p);
    for (index done = 0; done < job->depth; done += DEPTH) {
        UNROLLED_FOR (int first = 0; first < DEPTH; first += loaders) {
            const int k = first + member / TILE;
            const index in_a =
                p->first_tap + offset_of(step.where, p->tap_strides) + step.channel * p->a_step;
            const index at = job->matrix.of[FACTOR_A_OPERAND] + row.start + in_a * row.scale;

            a_tile[k][lane] = has_row && done + k < job->depth ? LOAD(Y, FACTOR_A, at) : 0;
            b_tile[k][lane] =
                has_column && done + k < job->depth ? read_b(t, job, column, &step) : 0;
            advance(&step, loaders, p);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++)
            FOR_HELD (i)
                FOR_HELD (j)
                    sums[i][j] +=
                        a_tile[k][member / SIDE + i * SIDE] * b_tile[k][member % SIDE + j * SIDE];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* Writes one result; or returns it, for the pool. */
INLINE element finish(const struct tensors *t, const struct job *job, index row, index column,
                      element sum)
{
    const struct bth_product *p = job->p;
    const index own =
        CONVOLVES ? p->first_column + offset_of(point_in(&job->box, column), p->column_strides)
                  : column;
    const struct place at =
        moved(moved(job->matrix, &job->result->columns, own), &job->result->rows, row);
    const element beta = job->beta;

    RESULT_ROW(at)
    RESULT_LANES(READ_HERE, job->alpha * sum)
#if POOLS
    return RESULT_VALUE;
#else
    STORE(RESULT_TYPE, t->y, at.of[RESULT_OPERAND], RESULT_VALUE);
    return sum;
#endif
}

INLINE void finish_all(const struct tensors *t, const struct job *job, index first_column,
                       element (*sums)[HELD])
{
    const int member = get_local_id(0);

    FOR_HELD (j) {
        FOR_HELD (i) {
            const index row = job->first_row + member / SIDE + i * SIDE;
            const index column = first_column + member % SIDE + j * SIDE;

            if (row < job->p->rows && column < volume(job->box.size))
                sums[i][j] = finish(t, job, row, column, sums[i][j]);
        }
    }
}

#if POOLS
INLINE bool in_window(const struct bth_sliding *w, struct point window, struct point point)
{
    bool inside = true;

    UNROLLED_FOR (int axis = 0; axis < 3; axis++) {
        const index tap = point.along[axis] + w->pad[axis] - window.along[axis] * w->stride[axis];

        inside &= tap >= 0 && tap < w->taps[axis];
    }
    return inside;
}

/* A square passes through `shared`, SIDE columns at a time. */
INLINE void pool_square(const struct job *job, const struct bth_sliding *w, index first_column,
                        const struct point *windows, element (*sums)[HELD],
                        local element (*shared)[TILE], element (*totals)[HELD])
{
    const int member = get_local_id(0);

    FOR_HELD (part) {
        const index first = first_column + part * SIDE;

        FOR_HELD (i)
            shared[member % SIDE][member / SIDE + i * SIDE] = sums[i][part];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < min((index)SIDE, volume(job->box.size) - first); k++) {
            const struct point point = point_in(&job->box, first + k);

            FOR_HELD (j)
                if (in_window(w, windows[j], point))
                    FOR_HELD (i)
                        totals[i][j] = COMBINE(shared[k][member / SIDE + i * SIDE], totals[i][j]);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
#endif

kernel __attribute__((reqd_work_group_size(SIDE * SIDE, 1, 1))) void product(PRODUCT_ARGUMENTS)
{
    OPEN_TENSORS;
    local element a_tile[DEPTH][TILE];
    local element b_tile[DEPTH][TILE];
    const index group = get_group_id(0);
    const index part = group % p.column_parts;
    const index matrix = group / p.column_parts / p.row_parts;
    struct job job = {&p,
                      &result,
                      INPUT_TABLE,
                      matrix_at(&result, matrix),
                      matrix_at(INPUT_TABLE, matrix),
                      all_results(&p),
                      group / p.column_parts % p.row_parts * TILE,
                      total > 0 ? volume(p.window.taps) * p.channels : 0,
                      alpha,
                      beta};
    element sums[HELD][HELD];
#if POOLS
    const int member = get_local_id(0);
    const struct box tile = pool_tile(&pool, part);
    struct point windows[HELD];
    element totals[HELD][HELD];

    job.box = under_windows(&pool.window, &tile);
    FOR_HELD (j) {
        windows[j] = point_in(&tile, member % SIDE + j * SIDE);
        FOR_HELD (i)
            totals[i][j] = POOL_START;
    }
    for (index first = 0; total > 0 && first < volume(job.box.size); first += TILE) {
        multiply(t, &job, first, a_tile, b_tile, sums);
        finish_all(t, &job, first, sums);
        pool_square(&job, &pool.window, first, windows, sums, a_tile, totals);
    }
    FOR_HELD (j) {
        const struct place at =
            moved(matrix_at(&pooled, matrix), &pooled.columns, pool_column(&pool, windows[j]));

        FOR_HELD (i) {
            const index row = job.first_row + member / SIDE + i * SIDE;

            if (total > 0 && row < p.rows && member % SIDE + j * SIDE < volume(tile.size))
                STORE(RESULT_TYPE, t->y, moved(at, &pooled.rows, row).of[RESULT_OPERAND],
                      totals[i][j] / pool_divisor(&pool, windows[j]));
        }
    }
#else
    multiply(t, &job, part * TILE, a_tile, b_tile, sums);
    if (total > 0)
        finish_all(t, &job, part * TILE, sums);
#endif
}
