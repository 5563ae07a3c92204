/* Convolution and matrix product for a CPU, on f32.
 *
 * A work-item takes up to VECTORS vectors of columns, and a part of the rows. It copies a panel of
 * b, DEPTH deep, to its stack: for a convolution that is where the window is unrolled, so no
 * workspace is needed. Then ROWS rows at a time run down the panel with their sums in registers.
 * Between panels, the sums wait in y.
 */
/* lint: -DWIDTH=8 -DCONVOLVES=1 -DROWS=4 -DVECTORS=3 -include product.cl */

#define DEPTH 256
#define MAX_TAPS 64 /* in one panel */

/* Visits the first `width` lanes, each by a constant index. A plain loop may be vectorised wider
 * than the vector itself, and LLVM 15 then loses its stores. */
#define FOR_LANES(i, width)                                                                        \
    UNROLLED_FOR (int i = 0; i < WIDTH; i++)                                                       \
        if (i < (width))

struct panel {
    vector rows[DEPTH][VECTORS];
    index tap_offsets[MAX_TAPS]; /* in a */
    int taps;
    int channels; /* of each tap */
    bool first;
    bool last;
};

/* The columns of one work-item. */
struct strip {
    index first;
    int count;
    int vectors;
    struct point results[VECTORS * WIDTH];
    index y_offsets[VECTORS * WIDTH];
};

/* Fills one vector of each of `count` rows, for one tap. `source` is the first of their planes,
 * and a whole vector may be read anywhere in [lowest, highest] from there. */
INLINE void unroll_window(vector (*rows)[VECTORS], int v, int count, const struct strip *strip,
                          const struct bth_sliding *w, struct point tap, global const float *source,
                          index lowest, index highest)
{
    const index plane = w->in[0] * w->in[1] * w->in[2];
    index offsets[WIDTH];
    union lanes inside;
    index start = 0; /* of the vector, if its lanes are adjacent in the input */
    bool adjacent = true;
    bool any = false;

    for (int i = 0; i < WIDTH; i++) {
        const int column = v * WIDTH + i;
        const index offset =
            column < strip->count ? input_offset(w, strip->results[column], tap) : -1;

        inside.bits[i] = offset < 0 ? 0 : -1;
        offsets[i] = max(offset, (index)0);
        start = offset >= 0 && !any ? offset - i : start;
        adjacent &= offset < 0 || offset == start + i;
        any |= offset >= 0;
    }
    for (int k = 0; k < count; k++) {
        union lanes x = {0};

        if (any && adjacent && k * plane + start >= lowest && k * plane + start <= highest)
            x.all = LOAD_VECTOR(source + k * plane + start);
        else if (any)
            UNROLLED_FOR (int i = 0; i < WIDTH; i++)
                x.each[i] = source[k * plane + offsets[i]];
        x.mask &= inside.mask;
        rows[k][v] = x.all;
    }
}

INLINE void copy_columns(vector (*rows)[VECTORS], int v, int count, const struct strip *strip,
                         const struct bth_factor *factor, global const float *b, index channel)
{
    const struct lane lane = lane_of(factor, strip->first + v * WIDTH);
    const int width = min(strip->count - v * WIDTH, WIDTH);
    const index step = factor->channel_stride * lane.scale;
    const index across = factor->block ? 1 : factor->lane_stride;
    global const float *source = b + lane.start + channel * step;

    for (int k = 0; k < count; k++) {
        union lanes x = {0};

        if (width == WIDTH && across == 1)
            x.all = LOAD_VECTOR(source + k * step);
        else
            FOR_LANES (i, width)
                x.each[i] = source[k * step + i * across];
        rows[k][v] = x.all;
    }
}

INLINE void fill_panel(struct panel *panel, const struct strip *strip, const struct bth_product *p,
                       global const float *b, index first_tap, index channel)
{
    const index plane = p->window.in[0] * p->window.in[1] * p->window.in[2];

    for (int t = 0; t < panel->taps; t++) {
        const struct point tap = point_at(first_tap + t, p->window.taps);

        panel->tap_offsets[t] = p->a.first_tap + offset_of(tap, p->a.tap_strides) +
                                channel * (index)p->a.channel_stride;
        for (int v = 0; v < strip->vectors; v++) {
            if (CONVOLVES)
                unroll_window(panel->rows + t * panel->channels, v, panel->channels, strip,
                              &p->window, tap, b + channel * plane, -channel * plane,
                              ((index)p->channels - channel) * plane - WIDTH);
            else
                copy_columns(panel->rows, v, panel->channels, strip, &p->b, b, channel);
        }
    }
}

/* Adds the panel's products to `sums`. Past the last row, it repeats. `vectors` is a constant,
 * but a driver may unroll before it inlines, so no loop is bounded by it. */
INLINE void multiply(vector (*sums)[VECTORS], const int vectors, const struct panel *panel,
                     const struct bth_factor *factor, global const float *a, index row, int rows)
{
    const struct lane lane = lane_of(factor, row);
    const long step = factor->channel_stride * lane.scale;
    const vector(*b)[VECTORS] = panel->rows;
    vector held[ROWS][VECTORS];
    long offsets[ROWS];

    UNROLLED_FOR (int r = 0; r < ROWS; r++) {
        offsets[r] = min(r, rows - 1) * (factor->block ? 1 : factor->lane_stride);
        UNROLLED_FOR (int v = 0; v < VECTORS; v++)
            held[r][v] = 0;
    }
    for (int t = 0; t < panel->taps; t++) {
        global const float *at = a + lane.start + panel->tap_offsets[t] * lane.scale;

        for (int k = panel->channels; k > 0; k--, b++, at += step) {
            UNROLLED_FOR (int r = 0; r < ROWS; r++) {
                const vector weight = at[offsets[r]];

                UNROLLED_FOR (int v = 0; v < VECTORS; v++)
                    if (v < vectors)
                        held[r][v] = weight * (*b)[v] + held[r][v];
            }
        }
    }
    UNROLLED_FOR (int r = 0; r < ROWS; r++)
        UNROLLED_FOR (int v = 0; v < VECTORS; v++)
            sums[r][v] = held[r][v];
}

INLINE void store_row(const vector *sums, const struct panel *panel, const struct strip *strip,
                      const struct bth_product *p, global float *y, global const float *c,
                      float alpha, float beta)
{
    for (int v = 0; v < strip->vectors; v++) {
        const index column = strip->first + v * WIDTH;
        const int width = min(strip->count - v * WIDTH, WIDTH);
        const bool whole = width == WIDTH && p->y_dense;
        union lanes x = {sums[v]};

        if (!panel->first && whole)
            x.all += LOAD_VECTOR(y + column);
        else if (!panel->first)
            FOR_LANES (i, width)
                x.each[i] += y[strip->y_offsets[v * WIDTH + i]];
        if (panel->last) {
            union lanes bias = {(vector)(p->has_c ? *c : 0)};

            if (p->c_column && width == WIDTH)
                bias.all = LOAD_VECTOR(c + column);
            else if (p->c_column)
                FOR_LANES (i, width)
                    bias.each[i] = c[column + i];
            x.all = alpha * x.all + beta * bias.all;
        }
        if (whole)
            STORE_VECTOR(y + column, x.all);
        else
            FOR_LANES (i, width)
                /* NOLINTNEXTLINE(*.ArraySubscript): find_strip sets `count` offsets */
                y[strip->y_offsets[v * WIDTH + i]] = x.each[i];
    }
}

INLINE void find_strip(struct strip *strip, const struct bth_product *p, long part)
{
    const long vectors = (p->b.lanes + WIDTH - 1) / WIDTH;
    const long each = vectors / p->column_parts;
    const long wider = vectors % p->column_parts;

    strip->vectors = each + (part < wider);
    strip->first = (part * each + min(part, wider)) * WIDTH;
    strip->count = min((long)strip->vectors * WIDTH, p->b.lanes - strip->first);
    for (int i = 0; i < strip->count; i++) {
        strip->results[i] = point_at(strip->first + i, p->window.out);
        strip->y_offsets[i] = offset_of(strip->results[i], p->y_strides);
    }
}

KERNEL void product(PRODUCT_ARGUMENTS)
{
    OPEN(f32, y);
    OPEN(f32, a);
    OPEN(f32, b);
    OPEN(f32, c);
    const long item = get_global_id(0);
    if (item >= total)
        return;

    /* Neighbours share their rows of a, which is often the larger factor. */
    const long row_part = item / p.column_parts % p.row_parts;
    const long part_rows = ((p.a.lanes + ROWS - 1) / ROWS + p.row_parts - 1) / p.row_parts * ROWS;
    const index end_row = min((row_part + 1) * part_rows, p.a.lanes);
    const index taps = tap_count(&p.window);
    index at[4] = {0};
    struct strip strip;
    struct panel panel;

    LOCATE(p.batch, 0, p.batch.rank, item / p.column_parts / p.row_parts, at, 4);
    find_strip(&strip, &p, item % p.column_parts);
    index tap = 0;
    index channel = 0;
    do {
        panel.first = tap == 0 && channel == 0;
        panel.channels = min((index)p.channels - channel, (index)DEPTH);
        panel.taps = min(taps - tap, (index)clamp(DEPTH / max(p.channels, 1L), 1L, (long)MAX_TAPS));
        fill_panel(&panel, &strip, &p, b + at[1], tap, channel);
        channel += panel.channels;
        if (channel == p.channels || taps == 0) {
            channel = 0;
            tap += panel.taps;
        }
        panel.last = tap == taps;
        for (index row = row_part * part_rows; row < end_row; row += ROWS) {
            const int rows = min((index)ROWS, end_row - row);
            vector sums[ROWS][VECTORS];

            if (strip.vectors == 3)
                multiply(sums, 3, &panel, &p.a, a + at[0], row, rows);
            else if (strip.vectors == 2)
                multiply(sums, 2, &panel, &p.a, a + at[0], row, rows);
            else
                multiply(sums, 1, &panel, &p.a, a + at[0], row, rows);
            for (int r = 0; r < rows; r++)
                store_row(sums[r], &panel, &strip, &p, y + at[2] + (row + r) * (index)p.y_row,
                          c + at[3] + (row + r) * (index)p.c_row, alpha, beta);
        }
    } while (!panel.last);
}
