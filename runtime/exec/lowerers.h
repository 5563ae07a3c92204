/* The lowerings of the operators that index, select and resample. */
#ifndef BTH_EXEC_LOWERERS_H
#define BTH_EXEC_LOWERERS_H

#include "runtime/exec/lower.h"

#define BTH_COPY_CHUNK 16384

/* A call over the first result, on the first `operands` of the node. */
struct bth_kernel_call bth_call_over_result(const struct bth_lowering *l, const char *name,
                                            const char *file, size_t operands);

enum berth_status bth_lower_scatter(const struct bth_lowering *l);
enum berth_status bth_lower_trilu(const struct bth_lowering *l);
enum berth_status bth_lower_lrn(const struct bth_lowering *l);
enum berth_status bth_lower_cum_sum(const struct bth_lowering *l);
enum berth_status bth_lower_arg(const struct bth_lowering *l);
enum berth_status bth_lower_top_k(const struct bth_lowering *l);
enum berth_status bth_lower_grid_sample(const struct bth_lowering *l);
enum berth_status bth_lower_pool_indices(const struct bth_lowering *l);

#endif
