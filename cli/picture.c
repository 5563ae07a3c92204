/* A packing as a LaTeX document: time runs to the right, and offsets upwards. */
#include "cli/picture.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define WIDTH_CM 20.0
#define HEIGHT_CM 10.0
#define LABEL_HEIGHT_CM 0.25 /* a smaller box has no label */
#define LETTER_WIDTH_CM 0.12

struct canvas {
    int64_t first_step;
    double cm_per_step;
    double cm_per_byte;
};

static double x_of(const struct canvas *canvas, int64_t step)
{
    return canvas->cm_per_step * (double)((uint64_t)step - (uint64_t)canvas->first_step);
}

/* What LaTeX may not be able to set becomes a question mark. */
static void print_label(const char *text)
{
    for (const char *c = text; *c; c++)
        if (strchr("\\{}$&#^_~%", *c))
            printf("\\symbol{%d}", *c);
        else if (((unsigned char)*c & 0xC0) != 0x80)
            printf("%c", *c >= ' ' && *c < 0x7F ? *c : '?');
}

/* The box has the steps and the window of a gap. */
static void draw_box(const struct canvas *canvas, const char *id, size_t index, uint64_t offset,
                     struct berth_gap box)
{
    static const char *const colours[] = {"blue",   "orange", "green", "red",
                                          "violet", "teal",   "yellow"};

    if (box.lower >= box.upper || box.window_lower >= box.window_upper)
        return;
    const double left = x_of(canvas, box.lower);
    const double right = x_of(canvas, box.upper);
    const double bottom = canvas->cm_per_byte * (double)(offset + box.window_lower);
    const double top = canvas->cm_per_byte * (double)(offset + box.window_upper);

    printf("\\filldraw[fill=%s!30] (%.3f,%.3f) rectangle (%.3f,%.3f)",
           colours[index % (sizeof colours / sizeof *colours)], left, bottom, right, top);
    if (top - bottom >= LABEL_HEIGHT_CM && right - left >= LETTER_WIDTH_CM * (double)strlen(id)) {
        printf(" node[midway] {");
        print_label(id);
        printf("}");
    }
    printf(";\n");
}

static void draw_buffer(const struct canvas *canvas, const struct berth_lifetime *b, size_t index,
                        uint64_t offset)
{
    int64_t step = b->lower;

    for (size_t i = 0; i < b->gap_count; step = b->gaps[i++].upper) {
        draw_box(canvas, b->id, index, offset,
                 (struct berth_gap){step, b->gaps[i].lower, 0, b->size});
        draw_box(canvas, b->id, index, offset, b->gaps[i]);
    }
    draw_box(canvas, b->id, index, offset, (struct berth_gap){step, b->upper, 0, b->size});
}

void print_picture(const struct berth_lifetimes *lifetimes, const struct berth_packing_info *info)
{
    int64_t first = 0;
    int64_t last = 0;

    for (size_t i = 0; i < info->count; i++) {
        const struct berth_lifetime *b = berth_lifetimes_get(lifetimes, i);

        first = i == 0 || b->lower < first ? b->lower : first;
        last = i == 0 || b->upper > last ? b->upper : last;
    }
    const struct canvas canvas = {
        first, last > first ? WIDTH_CM / (double)((uint64_t)last - (uint64_t)first) : 0,
        info->height > 0 ? HEIGHT_CM / (double)info->height : 0};

    printf("\\documentclass[tikz,border=2mm]{standalone}\n\\begin{document}\n");
    printf("\\begin{tikzpicture}[very thin,font=\\tiny\\ttfamily]\n");
    for (size_t i = 0; i < info->count; i++)
        draw_buffer(&canvas, berth_lifetimes_get(lifetimes, i), i, info->offsets[i]);
    printf("\\draw (0,0) node[below] {step %" PRId64 "} rectangle (%.0f,%.0f);\n"
           "\\node[below] at (%.0f,0) {step %" PRId64 "};\n"
           "\\node[left] at (0,%.0f) {%" PRIu64 " bytes};\n",
           first, WIDTH_CM, HEIGHT_CM, WIDTH_CM, last, HEIGHT_CM, info->height);
    printf("\\end{tikzpicture}\n\\end{document}\n");
}
