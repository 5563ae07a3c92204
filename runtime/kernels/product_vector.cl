/* Convolution and matrix product for a CPU, on f32.
 *
 * A work-item takes a strip of up to VECTORS vectors of columns, and up to PART_ROWS rows. It
 * copies a panel of b, DEPTH deep, to its stack: for a convolution that is where the window is
 * unrolled, so no workspace is needed. Then ROWS rows at a time run down the panel with their sums
 * in registers. Between panels the sums wait on the stack, so the result is written once, and may
 * lie over a residual. With a pool, a work-item takes all the strips under a tile of the pool's
 * results.
 *
 * A strip touches a few lines in each of many planes, which no hardware prefetcher follows. So it
 * asks for those of the strip after it, and for the next weights.
 */
/* lint: -DWIDTH=8 -DCONVOLVES=1 -DPOOLS=1 -DAVERAGES=1 -DCOMBINE=SUM -DROWS=4 -DVECTORS=3 */
/* lint: -DPART_ROWS=64 -DPOOL_TILE=64 -include ../../build-aux/lint-stages.cl */
/* lint: -DEVEN_CHANNELS=1 -include product.cl */

#define DEPTH (2048 / WIDTH) /* so that a panel stays in the first cache */
#define AHEAD 32             /* channels that a single row asks for in advance */
#define MAX_TAPS 64          /* in one panel */

/* A strip may have one spare column after its last vector, as for a plane of 7 x 7. The lanes of
 * its sums are rows, which needs packed weights, and registers that only AVX-512 has. */
#define SPARES (CONVOLVES && WIDTH == 16)
#define STRIP (VECTORS + SPARES)

union column {
    JOIN(float, ROWS) all;
    float each[ROWS];
};

struct __attribute__((packed, may_alias)) loose_column {
    JOIN(float, ROWS) all;
};

struct panel {
    vector rows[DEPTH][VECTORS];
    float spare[DEPTH];
    global const float *next[VECTORS]; /* where a matrix has the next panel */
    index next_step;
    index tap_offsets[MAX_TAPS]; /* in a */
    int taps;
    int channels; /* of each tap */
};

struct strip {
    union indices results[STRIP][3]; /* the columns, as points */
    struct spots spots[STRIP][OPERANDS];
    index first;
    int count;
    int vectors;
};

/* What a work-item works on. */
struct job {
    const struct bth_product *p;
    const struct table *result;
    const struct table *input;
    struct place matrix;
    struct place image;
    index first_row;
    index end_row;
    float alpha;
    float beta;
};

#if CONVOLVES
/* Where a tap finds the lanes of a vector in a plane. */
struct window {
    struct spots spots;
    vector_mask inside;
    index start;
    int spacing; /* 1 or 2, if the lanes that are inside lie so from `start`; else 0 */
};

INLINE struct window window_of(const struct bth_product *p, const union indices *results,
                               struct point tap)
{
    const struct bth_sliding *w = &p->window;
    index_vector inside = -1;
    index_vector offsets = 0;
    struct window window;

    UNROLLED_FOR (int axis = 0; axis < 3; axis++) {
        const index_vector at = results[axis].all * w->stride[axis] +
                                (tap.along[axis] * w->dilation[axis] - w->pad[axis]);

        inside &= (at >= 0) & (at < w->in[axis]);
        offsets += (at & inside) * p->in_strides[axis];
    }
    const int spacing = w->stride[2] == 2 ? 2 : 1;
    const union indices starts = {inside ? offsets - spacing * lane_numbers()
                                         : (index_vector)(-2 * WIDTH)};
    window.start = -2 * WIDTH;
    FOR_LANES (i, WIDTH)
        window.start = max(window.start, starts.each[i]);
    window.spacing = EVERY(~inside | (starts.all == window.start)) ? spacing : 0;
    window.spots.offsets.all = offsets & inside;
    window.spots.adjacent = false;
    window.inside = AS_MASK(inside);
    return window;
}

/* Fills a vector of the panel's rows for one tap, from `first` on. A whole vector is read wherever
 * that stays within the tensor. */
INLINE void fill_rows(const struct tensors *t, const struct job *job, const struct strip *strip,
                      int v, struct panel *panel, int first, struct point tap, index channel)
{
    const struct window window = window_of(job->p, strip->results[v], tap);
    const size_t starts = whole_starts(job->p, window.spacing);
    const vector fill = FILL;

    ROLLED_FOR (int k = first; k < first + panel->channels; k++, channel++) {
        const struct place at = channel_at(job->image, job->input, channel);
        const long start = at.of[IMAGE_OPERAND] + window.start;
        vector x = 0;
        INPUT_ROW(at)

        PREFETCH(IMAGE + start + VECTORS * WIDTH);
        if ((size_t)start < starts)
            x = load_spaced(IMAGE + start, window.spacing);
        else if (job->p->in_span > 0)
            x = READ_SPOTS(f32, IMAGE, at.of[IMAGE_OPERAND], &window.spots);
        INPUT_LANES(READ_IMAGE, 0)
        x = window.inside ? INPUT_VALUE : fill;
        if (SPARES && v == VECTORS)
            panel->spare[k] = x.s0;
        else
            panel->rows[k][v] = x;
    }
}
#else
/* A vector of b's columns, from one channel on. */
struct columns {
    struct spots spots;
    index start;
    index step;
};

INLINE struct columns columns_of_b(const struct job *job, const struct strip *strip, int v,
                                   index channel)
{
    struct columns b = {strip->spots[v][FACTOR_B_OPERAND], 0, job->p->b_step};

    if (job->p->block) {
        const struct lane lane = packed_lane(job->p, strip->first + v * WIDTH);

        b.spots = spots_at(lanes_from(lane.start, lane.scale));
        b.step *= lane.scale;
    }
    b.start = job->matrix.of[FACTOR_B_OPERAND] + channel * b.step;
    return b;
}

INLINE void fill_rows(const struct tensors *t, const struct job *job, const struct strip *strip,
                      int v, struct panel *panel, int first, struct point tap, index channel)
{
    const struct columns b = columns_of_b(job, strip, v, channel);

    ROLLED_FOR (int k = 0; k < panel->channels; k++)
        panel->rows[k][v] = READ_SPOTS(f32, FACTOR_B, b.start + k * b.step, &b.spots);
    panel->next[v] = FACTOR_B + b.start + b.spots.offsets.each[0] + (long)panel->channels * b.step;
    panel->next_step = b.step;
}

/* A single row, as in decoding, uses each element of b once, and so reads it where it lies. Its
 * sums have the order that they would have with panels. False unless the columns are adjacent. */
INLINE bool multiply_row(const struct tensors *t, const struct job *job, const struct strip *strip,
                         vector *sums)
{
    global const float *a =
        FACTOR_A + moved(job->matrix, &job->result->rows, job->first_row).of[FACTOR_A_OPERAND];
    global const float *columns[VECTORS];
    index step = 0;

    ROLLED_FOR (int v = 0; v < VECTORS; v++) {
        const struct columns b = columns_of_b(job, strip, min(v, strip->vectors - 1), 0);

        if (!b.spots.adjacent)
            return false;
        columns[v] = FACTOR_B + b.start + b.spots.offsets.each[0];
        step = b.step;
    }
    for (index first = 0; first < job->p->channels; first += DEPTH) {
        vector held[VECTORS] = {0};

        ROLLED_FOR (index k = first; k < min(first + DEPTH, job->p->channels); k++) {
            UNROLLED_FOR (int v = 0; v < VECTORS; v++) {
                PREFETCH(columns[v] + (long)(k + AHEAD) * step);
                held[v] = a[k * job->p->a_step] * LOAD_VECTOR(columns[v] + k * step) + held[v];
            }
        }
        UNROLLED_FOR (int v = 0; v < VECTORS; v++)
            sums[v] = first == 0 ? held[v] : sums[v] + held[v];
    }
    return job->p->channels > 0;
}
#endif

INLINE void fill_panel(const struct tensors *t, const struct job *job, const struct strip *strip,
                       struct panel *panel, index first_tap, index channel)
{
    const struct bth_product *p = job->p;

    ROLLED_FOR (int i = 0; i < panel->taps; i++) {
        const struct point tap = point_at(first_tap + i, p->window.taps);

        panel->tap_offsets[i] = p->first_tap + offset_of(tap, p->tap_strides) + channel * p->a_step;
        ROLLED_FOR (int v = 0; v < strip->vectors; v++)
            fill_rows(t, job, strip, v, panel, i * panel->channels, tap, channel);
    }
}

/* A block of the rows of a. Past the last row, it repeats. */
struct block {
    global const float *start;
    long offsets[ROWS];
    index scale;
    global const float *ahead; /* weights that it asks for while it runs */
    long ahead_step;
};

INLINE struct block block_at(const struct tensors *t, const struct job *job,
                             const struct strip *strip, const struct panel *panel, index row)
{
    const struct bth_product *p = job->p;
    struct block block = {FACTOR_A + job->matrix.of[FACTOR_A_OPERAND], {0}, 1};
    const struct place first = {{0}};

    if (CONVOLVES && p->block) {
        block.start += row * p->depth;
        block.scale = min((index)ROWS, p->rows - row);
    }
    if (CONVOLVES) {
        block.ahead = block.start + (long)(p->depth + panel->tap_offsets[0]) * ROWS;
    } else {
        const index number = (row - job->first_row) / ROWS;

        block.ahead = panel->next[min(number, (index)strip->vectors - 1)];
        block.ahead_step = number < strip->vectors ? panel->next_step : 0;
    }
    UNROLLED_FOR (int r = 0; r < ROWS; r++) {
        const index own = min(row + r, job->end_row - 1);

        block.offsets[r] = !CONVOLVES ? moved(first, &job->result->rows, own).of[FACTOR_A_OPERAND]
                           : p->block ? own - row
                                      : own * p->lane_stride;
    }
    return block;
}

/* Adds the panel's products to `sums`, or with `first` sets them. `vectors` is a constant, but a
 * driver may unroll before it inlines, so no loop is bounded by it. */
INLINE void multiply(vector (*sums)[STRIP], const int vectors, const struct panel *panel,
                     const struct block *block, long step, bool first)
{
    const vector(*b)[VECTORS] = panel->rows;
    const float *spare = panel->spare;
    global const float *ahead = block->ahead;
    vector held[ROWS][VECTORS];
    union column spares = {0};

    UNROLLED_FOR (int r = 0; r < ROWS; r++)
        UNROLLED_FOR (int v = 0; v < VECTORS; v++)
            held[r][v] = 0;
    ROLLED_FOR (int i = 0; i < (CONVOLVES ? panel->taps : 1); i++) {
        global const float *at = block->start + panel->tap_offsets[i] * block->scale;

        ROLLED_FOR (int k = panel->channels; k > 0; k--, b++, at += step * block->scale) {
            PREFETCH(ahead);
            ahead += CONVOLVES ? ROWS : block->ahead_step;
            UNROLLED_FOR (int r = 0; r < ROWS; r++) {
                const vector weight = at[vectors > VECTORS ? r : block->offsets[r]];

                UNROLLED_FOR (int v = 0; v < VECTORS; v++)
                    if (v < vectors)
                        held[r][v] = weight * (*b)[v] + held[r][v];
            }
            if (vectors > VECTORS)
                spares.all = *spare++ * ((global const struct loose_column *)at)->all + spares.all;
        }
    }
    UNROLLED_FOR (int r = 0; r < ROWS; r++) {
        UNROLLED_FOR (int v = 0; v < STRIP; v++) {
            const vector sum = v < VECTORS ? held[r][v % VECTORS] : (vector)spares.each[r];

            if (v < vectors)
                sums[r][v] = first ? sum : sums[r][v] + sum;
        }
    }
}

#define READ_STRIP(T, data, k) READ_SPOTS(T, data, at.of[k], &strip->spots[v][k])

/* Writes a row's results; or leaves them in `sums`, for the pool. */
INLINE void finish_row(const struct tensors *t, const struct job *job, const struct strip *strip,
                       vector *sums, index row)
{
    const struct place at = moved(job->matrix, &job->result->rows, row);
    const float beta = job->beta;
    RESULT_ROW(at)

    ROLLED_FOR (int v = 0; v < strip->vectors; v++) {
        RESULT_LANES(READ_STRIP, job->alpha * sums[v])
#if POOLS
        sums[v] = RESULT_VALUE;
#else
        PREFETCH(t->y + at.of[RESULT_OPERAND] + strip->spots[v][RESULT_OPERAND].offsets.each[0] +
                 VECTORS * WIDTH);
        WRITE_SPOTS(RESULT_TYPE, t->y, at.of[RESULT_OPERAND], &strip->spots[v][RESULT_OPERAND],
                    strip->count - v * WIDTH, RESULT_VALUE);
#endif
    }
}

/* The columns [first, first + count) of a box. */
INLINE void find_strip(struct strip *strip, const struct job *job, const struct box *box,
                       index first, int count)
{
    strip->first = first;
    strip->count = count;
    strip->vectors = (count + WIDTH - 1) / WIDTH;
    ROLLED_FOR (int v = 0; v < strip->vectors; v++) {
        index_vector rest = lanes_from(first + v * WIDTH, count - v * WIDTH);
        index_vector columns = job->p->first_column;

        for (int axis = 2; axis >= 0; axis--) {
            index_vector outer = 0;

            if (CONVOLVES && !EVERY(rest < box->size[axis]))
                outer = rest / box->size[axis];
            strip->results[v][axis].all = box->first[axis] + rest - outer * box->size[axis];
            columns += strip->results[v][axis].all * job->p->column_strides[axis];
            rest = outer;
        }
        find_spots(strip->spots[v], &job->result->columns, columns);
    }
}

INLINE void make_strip(const struct tensors *t, const struct job *job, const struct strip *strip,
                       vector (*sums)[STRIP])
{
    const struct bth_product *p = job->p;
    const index taps = CONVOLVES ? volume(p->window.taps) : 1;
    struct panel panel;
    index tap = 0;
    index channel = 0;

    panel.tap_offsets[0] = 0; /* a transposed convolution's phase may have no tap */

#if !CONVOLVES
    if (job->first_row + 1 == job->end_row && multiply_row(t, job, strip, sums[0])) {
        finish_row(t, job, strip, sums[0], job->first_row);
        return;
    }
#endif
    do {
        const bool first = tap == 0 && channel == 0;

        panel.channels = min(p->channels - channel, (index)DEPTH);
        panel.taps =
            min(taps - tap, clamp(DEPTH / max(p->channels, (index)1), (index)1, (index)MAX_TAPS));
        fill_panel(t, job, strip, &panel, tap, channel);
        channel += panel.channels;
        if (channel == p->channels || taps == 0) {
            channel = 0;
            tap += panel.taps;
        }
        for (index row = job->first_row; row < job->end_row; row += ROWS) {
            const struct block block = block_at(t, job, strip, &panel, row);
            vector(*own)[STRIP] =
                sums + (first && tap == taps && !POOLS ? 0 : row - job->first_row);

            if (SPARES && strip->vectors > VECTORS)
                multiply(own, STRIP, &panel, &block, 1, first);
            else if (strip->vectors == 3)
                multiply(own, 3, &panel, &block, p->a_step, first);
            else if (strip->vectors == 2)
                multiply(own, 2, &panel, &block, p->a_step, first);
            else
                multiply(own, 1, &panel, &block, p->a_step, first);
            ROLLED_FOR (int r = 0; tap == taps && r < min((index)ROWS, job->end_row - row); r++)
                finish_row(t, job, strip, own[r], row + r);
        }
    } while (tap < taps);
}

#if POOLS
/* In a pool's totals, the lanes are rows. */
typedef union lanes totals_of_window[PART_ROWS / WIDTH];

/* Takes one column of a strip into the windows of the tile that hold it. */
INLINE void pool_column_in(totals_of_window *totals, const struct bth_sliding *w,
                           const struct box *tile, const struct strip *strip,
                           union lanes (*sums)[STRIP], int column, int rows)
{
    const int v = column / WIDTH;
    const int lane = column % WIDTH;
    index from[3];
    index to[3];

    UNROLLED_FOR (int axis = 0; axis < 3; axis++) {
        /* NOLINTNEXTLINE(*.UndefinedBinaryOperatorResult): find_strip sets every column */
        const index at = strip->results[v][axis].each[lane] + w->pad[axis];
        const index lowest = at < w->taps[axis] ? 0 : (at - w->taps[axis]) / w->stride[axis] + 1;

        from[axis] = max(lowest - tile->first[axis], (index)0);
        to[axis] = min(at / w->stride[axis] + 1 - tile->first[axis], tile->size[axis]);
    }
    for (int row = 0; row < rows; row += WIDTH) {
        union lanes x = {0};

        FOR_LANES (i, WIDTH)
            x.each[i] = sums[min(row + i, rows - 1)][v].each[lane];
        for (index i = from[0]; i < to[0]; i++) {
            for (index j = from[1]; j < to[1]; j++) {
                for (index k = from[2]; k < to[2]; k++) {
                    vector *total =
                        &totals[(i * tile->size[1] + j) * tile->size[2] + k][row / WIDTH].all;

                    *total = COMBINE(x.all, *total);
                }
            }
        }
    }
}

INLINE void make_tile(const struct tensors *t, const struct job *job,
                      const struct bth_pooling *pool, const struct table *pooled, index matrix,
                      index part)
{
    const struct box tile = pool_tile(pool, part);
    const struct box box = under_windows(&pool->window, &tile);
    const int rows = job->end_row - job->first_row;
    totals_of_window totals[POOL_TILE];
    union lanes sums[PART_ROWS][STRIP];
    struct strip strip;

    for (index i = 0; i < volume(tile.size); i++)
        for (int row = 0; row < rows; row += WIDTH)
            totals[i][row / WIDTH].all = POOL_START;
    for (index first = 0; first < volume(box.size); first += strip.count) {
        const index left = volume(box.size) - first;

        find_strip(&strip, job, &box, first,
                   left <= VECTORS * WIDTH + job->p->spares ? left : VECTORS * WIDTH);
        make_strip(t, job, &strip, (vector(*)[STRIP])sums);
        for (int column = 0; column < strip.count; column++)
            pool_column_in(totals, &pool->window, &tile, &strip, sums, column, rows);
    }
    for (index i = 0; i < volume(tile.size); i++) {
        const struct point point = point_in(&tile, i);
        const float divisor = (float)pool_divisor(pool, point);
        const struct place at =
            moved(matrix_at(pooled, matrix), &pooled->columns, pool_column(pool, point));

        for (int row = 0; row < rows; row++)
            t->y[moved(at, &pooled->rows, job->first_row + row).of[RESULT_OPERAND]] =
                totals[i][row / WIDTH].each[row % WIDTH] / divisor;
    }
}
#endif

BODY void make_part(index item, PRODUCT_PARAMETERS, const struct table *restrict pooled,
                    const struct bth_pooling *restrict pool)
{
    /* Neighbours share their rows of a, which is often the larger factor. */
    const index part = item % p->column_parts;
    const index first_row = item / p->column_parts % p->row_parts * p->part_rows;
    const index matrix = item / p->column_parts / p->row_parts;
    const struct job job = {p,
                            result,
                            input,
                            matrix_at(result, matrix),
                            matrix_at(input, matrix),
                            first_row,
                            min(first_row + p->part_rows, p->rows),
                            alpha,
                            beta};
#if POOLS
    make_tile(t, &job, pool, pooled, matrix, part);
#else
    const struct box box = all_results(p);
    const index vectors = (p->columns - p->spares + WIDTH - 1) / WIDTH;
    const index first = (index)((long)part * vectors / p->column_parts) * WIDTH;
    const index end = (index)((long)(part + 1) * vectors / p->column_parts) * WIDTH;
    vector sums[PART_ROWS][STRIP];
    struct strip strip;

    find_strip(&strip, &job, &box, first, (part + 1 < p->column_parts ? end : p->columns) - first);
    make_strip(t, &job, &strip, sums);
#endif
}

KERNEL void product(PRODUCT_ARGUMENTS)
{
    OPEN_TENSORS;
    if ((long)get_global_id(0) >= total)
        return;
#if POOLS
    make_part(get_global_id(0), PASS_PRODUCT, &pooled, &pool);
#else
    make_part(get_global_id(0), PASS_PRODUCT, 0, 0);
#endif
}
