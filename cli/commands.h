#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/options.h"
#include "cli/report.h"

enum berth_status plan_command(const struct options *options, struct berth_error *error);
enum berth_status pack_command(const struct options *options, struct berth_error *error);
enum berth_status check_command(const struct options *options, struct berth_error *error);

/* A build without the runtime has these from no_runtime.c. */
enum berth_status run_command(const struct options *options, struct berth_error *error);
enum berth_status replay_command(const struct options *options, struct berth_error *error);
enum berth_status devices_command(const struct options *options, struct berth_error *error);
enum berth_status device_target(const char *selector, struct berth_target *out_target,
                                struct berth_error *error);

/* ---- planning.c: what the commands share. The caller destroys the results, also after a failure.
 */

/* With a plan, dims that the options leave open are the plan's. */
enum berth_status load_graph(const char *path, const struct options *options,
                             const struct berth_plan *plan, const struct berth_sample *samples,
                             size_t sample_count, struct berth_graph **out_graph,
                             struct berth_error *error);

/* Plans for the options' target, or else for `fallback`, which may be NULL. */
enum berth_status make_plan(const struct berth_graph *graph, const struct options *options,
                            const struct berth_target *fallback, struct berth_plan **out_plan,
                            struct berth_error *error);

enum berth_status check_budget(const struct berth_plan *plan, const struct options *options,
                               struct berth_error *error);

/* Says which columns it ignores. */
enum berth_status load_lifetimes(const char *path, struct berth_lifetimes **out_lifetimes,
                                 struct berth_error *error);

/* summary.c */
void print_summary(const char *path, const struct berth_plan *plan);

#endif
