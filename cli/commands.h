#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/options.h"
#include "cli/report.h"
#include "cli/watch.h"

enum berth_status plan_command(const struct options *options, struct berth_error *error);
enum berth_status fit_command(const struct options *options, struct berth_error *error);
enum berth_status pack_command(const struct options *options, struct berth_error *error);
enum berth_status check_command(const struct options *options, struct berth_error *error);

/* A build without the runtime has these from no_runtime.c. */
enum berth_status run_command(const struct options *options, struct berth_error *error);
enum berth_status replay_command(const struct options *options, struct berth_error *error);
enum berth_status record_command(const struct options *options, struct berth_error *error);
enum berth_status devices_command(const struct options *options, struct berth_error *error);
enum berth_status device_target(const char *selector, struct berth_target *out_target,
                                struct berth_error *error);

/* ---- planning.c. The caller destroys the results, also after a failure. ---- */

/* It owns their arrays. */
struct samples {
    struct berth_sample *items;
    struct berth_array **arrays;
    size_t count;
};

/* Takes over the array, also when it fails. */
enum berth_status add_sample(struct samples *samples, const char *name, struct berth_array *array,
                             struct berth_error *error);
/* Those of --input. */
enum berth_status load_samples(const struct options *options, struct samples *samples,
                               struct berth_error *error);
void free_samples(struct samples *samples);

/* The graph with no feeds, under the plan's dims or else the options'. Samples may be smaller. */
enum berth_status load_bound(const char *path, const struct options *options,
                             const struct berth_plan *plan, const struct berth_sample *samples,
                             size_t sample_count, struct berth_graph **out_graph,
                             struct berth_error *error);

/* With a plan, dims that the options leave open are the plan's. With no samples, those of --input
 * are read. */
enum berth_status load_graph(const char *path, const struct options *options,
                             const struct berth_plan *plan, const struct berth_sample *samples,
                             size_t sample_count, struct berth_graph **out_graph,
                             struct berth_error *error);

/* That of --device. Without one, it stays as it is. */
enum berth_status choose_target(const struct options *options, struct berth_target *target,
                                struct berth_error *error);

/* What the planner is given. The caller stops the watch. */
struct planning {
    struct berth_plan_options options;
    struct berth_target target;
    struct watch watch;
};

enum berth_status start_planning(struct planning *planning, const struct options *options,
                                 const struct berth_target *fallback, struct berth_error *error);

/* Plans for the options' target, or else for `fallback`, which may be NULL. */
enum berth_status make_plan(const struct berth_graph *graph, const struct options *options,
                            const struct berth_target *fallback, struct berth_plan **out_plan,
                            struct berth_error *error);

enum berth_status check_budget(const struct berth_plan *plan, const struct options *options,
                               struct berth_error *error);

/* Reads the file, unless `text` has its contents. Says which columns it ignores. */
enum berth_status load_lifetimes(const char *path, const char *text,
                                 struct berth_lifetimes **out_lifetimes, struct berth_error *error);

/* ---- export.c: the files that the options ask for ---- */

/* Refuses one that would replace an input, or another output. */
enum berth_status check_exports(enum command_bit command, const struct options *options,
                                struct berth_error *error);

/* Refuses a path that could not be written, before long work for it begins. NULL passes. */
enum berth_status check_output(const char *path, struct berth_error *error);

enum berth_status save_plan(const struct berth_plan *plan, const struct options *options,
                            struct berth_error *error);
enum berth_status save_packing(const struct berth_packing *packing,
                               const struct berth_lifetimes *lifetimes,
                               const struct options *options, struct berth_error *error);

/* Only the pictures. */
enum berth_status draw_plan(const struct berth_plan *plan, const struct options *options,
                            struct berth_error *error);
enum berth_status draw_packing(const struct berth_packing *packing,
                               const struct berth_lifetimes *lifetimes,
                               const struct options *options, struct berth_error *error);

/* ---- summary.c ---- */

void print_summary(const char *path, const struct berth_plan *plan);

#endif
