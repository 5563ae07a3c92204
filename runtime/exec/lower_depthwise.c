/* Depthwise convolutions, for depthwise.cl. */
#include "runtime/exec/generate.h"

#define ROOM 8192 /* floats, for a tile's padded input */
#define ROWS 4    /* of a tile, that are made together */
#define MAX_WIDTH 512
#define ITEM_RESULTS 8192 /* that are worth a work-item of a CPU */

/* The floats of the padded input under a tile, as tile_at lays it out; or more than ROOM. */
static int64_t room_for(const struct bth_sliding *w, int64_t height, int64_t width, int64_t lanes)
{
    bool overflow = false;
    const int64_t lines = bth_add(bth_mul(height - 1, w->stride[1], &overflow),
                                  (w->taps[1] - 1) * w->dilation[1] + 1, &overflow);
    const int64_t pitch =
        ((width - 1) * w->stride[2] + (w->taps[2] - 1) * w->dilation[2] + lanes) / lanes * lanes;
    const int64_t room = bth_mul(bth_mul(lines, pitch, &overflow), w->taps[0], &overflow);

    return overflow ? ROOM + 1 : room;
}

/* As wide as the plane, if it can be, and then as high. False if not even a small one fits. */
static bool choose_tile(struct bth_product *p, int64_t lanes)
{
    const struct bth_sliding *w = &p->window;
    int64_t width = BTH_MIN(w->out[2], MAX_WIDTH);
    int64_t height = ROWS;

    if (w->stride[2] > 2)
        return false;
    while (width > lanes && room_for(w, height, width, lanes) > ROOM)
        width = bth_ceil_div(width, 2 * lanes) * lanes;
    if (room_for(w, height, width, lanes) > ROOM)
        return false;
    while (height < w->out[1] && room_for(w, height + ROWS, width, lanes) <= ROOM)
        height += ROWS;
    p->tile[0] = 1;
    p->tile[1] = BTH_MIN(height, w->out[1]);
    p->tile[2] = width;
    return true;
}

void bth_share_planes(struct bth_generator *g, struct bth_product *p, struct bth_kernel_call *call)
{
    const int64_t planes = g->form.stages[BTH_STAGE_RESULT].extents[BTH_BATCH];

    call->name = "depthwise";
    call->files[1] = bth_source_depthwise;
    if (g->width == 1 || !choose_tile(p, g->width)) {
        g->width = 1;
        call->work = planes * p->rows * p->columns;
        call->chunk = ITEM_RESULTS;
        return;
    }
    p->column_parts = 1;
    for (size_t axis = 0; axis < BTH_SPATIAL; axis++) {
        p->tiles[axis] = bth_ceil_div(p->window.out[axis], p->tile[axis]);
        p->column_parts *= p->tiles[axis];
    }
    p->part_rows = bth_ceil_div(ITEM_RESULTS, p->tile[1] * BTH_MAX(p->tile[2], g->width));
    call->work = planes * p->column_parts;
    call->items = bth_ceil_div(call->work, p->part_rows);
    bth_define(call, "ROOM", "%d", ROOM);
    bth_define(call, "ROWS", "%d", ROWS);
}
