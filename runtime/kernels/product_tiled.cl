/* Convolution and matrix product for a GPU, and for every type that has no vector kernel.
 *
 * A work-group of SIDE x SIDE makes a square of y, and each work-item HELD x HELD of it, in
 * registers. Both factors pass through local memory, DEPTH at a time.
 */
/* lint: -DWIDTH=1 -DRANK=2 -DCONVOLVES=1 -DSIDE=8 -DHELD=4 -include product.cl */

#define TILE (SIDE * HELD)
#define DEPTH 16

typedef VALUE(Y) number;

/* A step along the depth: a channel of a tap. */
struct cursor {
    index tap;
    index channel;
    struct point where;
};

INLINE void advance(struct cursor *cursor, index steps, const struct bth_product *p)
{
    cursor->channel += steps;
    if (CONVOLVES && cursor->channel >= (index)p->channels) {
        cursor->tap += cursor->channel / (index)p->channels;
        cursor->channel %= (index)p->channels;
        cursor->where = point_at(cursor->tap, p->window.taps);
    }
}

kernel __attribute__((reqd_work_group_size(SIDE * SIDE, 1, 1))) void product(PRODUCT_ARGUMENTS)
{
    OPEN(Y, y);
    OPEN(Y, a);
    OPEN(Y, b);
    OPEN(Y, c);
    local number a_tile[DEPTH][TILE];
    local number b_tile[DEPTH][TILE];
    const int member = get_local_id(0);
    const index group = get_group_id(0);
    const index first_column = group % (index)p.column_parts * TILE;
    const index first_row = group / (index)p.column_parts % (index)p.row_parts * TILE;
    const index depth = total > 0 ? tap_count(&p.window) * (index)p.channels : 0;
    index at[4] = {0};
    number sums[HELD][HELD] = {{0}};

    LOCATE(p.batch, 0, RANK, group / (index)(p.column_parts * p.row_parts), at, 4);

    /* A work-item loads one lane of each tile, at every `loaders`-th step of the depth. */
    const int loaders = SIDE * SIDE / TILE;
    const int lane = member % TILE;
    const bool has_row = first_row + lane < (index)p.a.lanes;
    const bool has_column = first_column + lane < (index)p.b.lanes;
    const struct lane row = lane_of(&p.a, has_row ? first_row + lane : 0);
    const struct lane column = lane_of(&p.b, has_column ? first_column + lane : 0);
    const struct point result = point_at(has_column ? first_column + lane : 0, p.window.out);
    struct cursor cursor = {0};

    if (depth > 0)
        advance(&cursor, member / TILE, &p);
    for (index done = 0; done < depth; done += DEPTH) {
        UNROLLED_FOR (int step = 0; step < DEPTH; step += loaders) {
            const int k = step + member / TILE;
            const index in_a = (index)p.a.first_tap + offset_of(cursor.where, p.a.tap_strides) +
                               cursor.channel * (index)p.a.channel_stride;
            const index in_plane =
                CONVOLVES ? input_offset(&p.window, result, cursor.where) : column.start;
            const index in_b = in_plane + cursor.channel * (index)p.b.channel_stride * column.scale;

            a_tile[k][lane] =
                has_row && done + k < depth ? LOAD(Y, a, at[0] + row.start + in_a * row.scale) : 0;
            b_tile[k][lane] =
                has_column && done + k < depth && in_plane >= 0 ? LOAD(Y, b, at[1] + in_b) : 0;
            advance(&cursor, loaders, &p);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < DEPTH; k++)
            UNROLLED_FOR (int i = 0; i < HELD; i++)
                UNROLLED_FOR (int j = 0; j < HELD; j++)
                    sums[i][j] +=
                        a_tile[k][member / SIDE + i * SIDE] * b_tile[k][member % SIDE + j * SIDE];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    UNROLLED_FOR (int j = 0; j < HELD; j++) {
        const index n = first_column + member % SIDE + j * SIDE;
        const index offset = p.y_dense ? n : offset_of(point_at(n, p.window.out), p.y_strides);

        UNROLLED_FOR (int i = 0; i < HELD; i++) {
            const index m = first_row + member / SIDE + i * SIDE;

            if (total > 0 && m < (index)p.a.lanes && n < (index)p.b.lanes)
                STORE(Y, y, at[2] + m * (index)p.y_row + offset,
                      alpha * sums[i][j] +
                          (p.has_c ? beta * LOAD(Y, c,
                                                 at[3] + m * (index)p.c_row + n * (index)p.c_column)
                                   : 0));
        }
    }
}
