/* Convolutions with one input channel in each group, as struct bth_product: each of a batch is a
 * plane, and its rows are the few results of that plane.
 *
 * On vectors, a work-item copies the input under a tile of results to its stack, padded and already
 * through the stage INPUT, so that no tap needs a test. The sums go to the stack too, without gaps,
 * so that RESULT runs on whole vectors even where a row is short.
 */
/* lint: -DWIDTH=8 -DCONVOLVES=1 -DPOOLS=0 -DROOM=8192 -DROWS=4 */
/* lint: -include ../../build-aux/lint-stages.cl -include product.cl */

#if WIDTH > 1
struct tile {
    index front; /* its first result */
    index top;
    index left;
    int height;
    int width;
    int lines; /* of the padded input, for each tap along the first axis */
    int pitch;
};

INLINE struct tile tile_at(const struct bth_product *p, index part)
{
    const struct bth_sliding *w = &p->window;
    const struct point point = part ? point_at(part, p->tiles) : (struct point){{0}};
    struct tile tile = {point.along[0], point.along[1] * p->tile[1], point.along[2] * p->tile[2]};

    tile.height = min(p->tile[1], w->out[1] - tile.top);
    tile.width = min(p->tile[2], w->out[2] - tile.left);
    tile.lines = ((tile.height + ROWS - 1) / ROWS * ROWS - 1) * w->stride[1] +
                 (w->taps[1] - 1) * w->dilation[1] + 1;
    tile.pitch = ((tile.width - 1) * w->stride[2] + (w->taps[2] - 1) * w->dilation[2] + WIDTH) /
                 WIDTH * WIDTH;
    return tile;
}

/* A whole vector is read wherever that stays within the tensor. */
INLINE void copy_input(const struct tensors *t, const struct bth_product *p,
                       const struct tile *tile, struct place at, float *to)
{
    const struct bth_sliding *w = &p->window;
    const index left = tile->left * w->stride[2] - w->pad[2];
    const index top = tile->top * w->stride[1] - w->pad[1];
    const float fill = FILL;
    INPUT_ROW(at)

    for (index slab = 0; slab < w->taps[0]; slab++) {
        const index depth = tile->front * w->stride[0] + slab * w->dilation[0] - w->pad[0];

        for (index height = top; height < top + tile->lines; height++, to += tile->pitch) {
            if (depth < 0 || depth >= w->in[0] || height < 0 || height >= w->in[1]) {
                for (int i = 0; i < tile->pitch; i += WIDTH)
                    store_private(to + i, (vector)fill);
                continue;
            }
            const index line =
                at.of[IMAGE_OPERAND] + depth * p->in_strides[0] + height * p->in_strides[1];
            for (int i = 0; i < tile->pitch; i += WIDTH) {
                const index_vector columns = left + i + lane_numbers();
                const index_vector inside = (columns >= 0) & (columns < w->in[2]);
                const index start = line + left + i;
                vector x = 0;

                if (p->in_strides[2] == 1 && start >= 0 && start + WIDTH <= p->in_span) {
                    x = LOAD_VECTOR(IMAGE + start);
                } else if (p->in_span > 0) {
                    const struct spots spots = {{(columns & inside) * p->in_strides[2]}, false};

                    x = READ_SPOTS(f32, IMAGE, line, &spots);
                }
                INPUT_LANES(READ_IMAGE, 0)
                store_private(to + i, AS_MASK(inside) ? INPUT_VALUE : (vector)fill);
            }
        }
    }
    store_private(to, (vector)0);
    store_private(to + WIDTH, (vector)0);
}

/* `stride` is a constant, 1 or 2. A vector may spill into the next row of sums, so the first of
 * each row is made last. */
INLINE void convolve(const struct bth_sliding *w, const struct tile *tile, const int stride,
                     global const float *weights, const float *from, float *sums)
{
    const int down = w->stride[1] * tile->pitch;

    for (int row = 0; row < tile->height; row += ROWS) {
        for (int column = (tile->width - 1) / WIDTH * WIDTH; column >= 0; column -= WIDTH) {
            global const float *weight = weights;
            vector held[ROWS];

            UNROLLED_FOR (int r = 0; r < ROWS; r++)
                held[r] = 0;
            for (index slab = 0; slab < w->taps[0]; slab++) {
                const float *line =
                    from + slab * tile->lines * tile->pitch + row * down + column * stride;

                for (index i = w->taps[1]; i > 0; i--, line += w->dilation[1] * tile->pitch) {
                    const float *x = line;

                    _Pragma("nounroll") for (index j = w->taps[2]; j > 0;
                                             j--, x += w->dilation[2], weight++)
                    {
                        UNROLLED_FOR (int r = 0; r < ROWS; r++) {
                            const vector first = LOAD_PRIVATE(x + r * down);
                            const vector second =
                                stride == 2 ? LOAD_PRIVATE(x + r * down + WIDTH) : 0;

                            held[r] +=
                                *weight * (stride == 2 ? (vector)(first.even, second.even) : first);
                        }
                    }
                }
            }
            UNROLLED_FOR (int r = 0; r < ROWS; r++)
                store_private(sums + (row + r) * tile->width + column, held[r]);
        }
    }
}

INLINE void write_sums(const struct tensors *t, const struct bth_sliding *w,
                       const struct tile *tile, const struct side *along, struct place at,
                       const float *sums, float alpha, float beta)
{
    const bool whole = tile->width == w->out[2];
    const int length = whole ? tile->height * tile->width : tile->width;
    RESULT_ROW(at)

    for (int row = 0; row < (whole ? 1 : tile->height); row++, sums += length) {
        const index first = (tile->front * w->out[1] + tile->top + row) * w->out[2] + tile->left;

        for (struct cursor cursor = cursor_at(first);
             next_lanes(&cursor, along, at, first + length, 1);) {
            RESULT_LANES(READ_CURSOR, alpha * LOAD_PRIVATE(sums + (cursor.point - first)))
            WRITE_CURSOR(RESULT_VALUE);
        }
    }
}

/* `total` counts tiles, and a work-item takes `part_rows` of them. */
KERNEL void depthwise(PRODUCT_ARGUMENTS)
{
    OPEN_TENSORS;
    vector padded[ROOM / WIDTH + 2];
    vector sums[ROOM / WIDTH + 1];
    const long first = (long)get_global_id(0) * p.part_rows;

    for (long item = first; item < min(first + p.part_rows, total); item++) {
        const index plane = (index)item / p.column_parts;
        const struct tile tile = tile_at(&p, (index)item - plane * p.column_parts);
        const struct place matrix = matrix_at(&result, plane);

        copy_input(t, &p, &tile, matrix_at(&input, plane), (float *)padded);
        for (index row = 0; row < p.rows; row++) {
            global const float *weights = FACTOR_A + matrix.of[FACTOR_A_OPERAND] + row * p.depth;

            if (p.window.stride[2] == 1)
                convolve(&p.window, &tile, 1, weights, (float *)padded, (float *)sums);
            else
                convolve(&p.window, &tile, 2, weights, (float *)padded, (float *)sums);
            write_sums(t, &p.window, &tile, &result.columns, moved(matrix, &result.rows, row),
                       (float *)sums, alpha, beta);
        }
    }
}
#else
INLINE VALUE(Y) convolve(const struct tensors *t, const struct bth_product *p, struct place at,
                         struct point result, index weight)
{
    struct point tap;
    VALUE(Y) sum = 0;
    INPUT_ROW(at)

    for (tap.along[0] = 0; tap.along[0] < p->window.taps[0]; tap.along[0]++) {
        for (tap.along[1] = 0; tap.along[1] < p->window.taps[1]; tap.along[1]++) {
            for (tap.along[2] = 0; tap.along[2] < p->window.taps[2]; tap.along[2]++, weight++) {
                const index offset = input_offset(p, result, tap);
                const VALUE(Y) x = offset < 0 ? 0 : LOAD(Y, IMAGE, at.of[IMAGE_OPERAND] + offset);

                INPUT_LANES(READ_IMAGE, 0)
                sum += LOAD(Y, FACTOR_A, weight) * (offset < 0 ? FILL : INPUT_VALUE);
            }
        }
    }
    return sum;
}

/* `total` counts results. */
kernel void depthwise(PRODUCT_ARGUMENTS)
{
    OPEN_TENSORS;

    for (struct run run = first_run(total); next_run(&run, p.columns);) {
        const index plane = run.row / p.rows;
        const index row = run.row - plane * p.rows;
        const struct place image = matrix_at(&input, plane);
        const struct place first = moved(matrix_at(&result, plane), &result.rows, row);
        RESULT_ROW(first)

        for (index column = run.column; column < run.column + run.count; column++) {
            const struct place at = moved(first, &result.columns, column);
            const VALUE(Y) sum = convolve(t, &p, image, point_at(column, p.window.out),
                                          first.of[FACTOR_A_OPERAND] + row * p.depth);

            RESULT_LANES(READ_HERE, alpha * sum)
            STORE(RESULT_TYPE, t->y, at.of[RESULT_OPERAND], RESULT_VALUE);
        }
    }
}
#endif
