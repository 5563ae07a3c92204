/* berth run, and its parts. */
#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "cli/commands.h"

#include <berth/berth.h>

struct datum {
    struct berth_array *array;
    char *path;       /* of the file that it came from, or NULL */
    const char *name; /* of the input that --input gave it for, or NULL */
};

struct data {
    struct datum *items;
    size_t count;
};

struct run {
    const struct options *options;
    struct berth_error *error;
    struct data given;    /* the test data's inputs in order, or those of --input */
    struct data inputs;   /* by the graph's inputs */
    struct data expected; /* the test data's outputs */
    struct data outputs;
    struct berth_graph *graph;
    struct berth_plan *plan;
    struct berth_runtime *runtime;
    struct berth_executor *executor;
    cl_mem *externals;
    size_t external_count;
    double *milliseconds; /* of each repeat */
};

/* ---- run_data.c ---- */

/* Reads the files of --input and --test-data. */
enum berth_status load_data(struct run *run);

/* Gives each of the graph's inputs its data, or random values, and makes room for the outputs. */
enum berth_status match_data(struct run *run);

enum berth_status make_output_dir(const struct run *run);
enum berth_status save_outputs(const struct run *run);
enum berth_status compare_outputs(const struct run *run);
void free_data(struct data *data);

/* ---- run_report.c ---- */

enum berth_status report_run(const struct run *run, bool outputs_match);

#endif
