/* The graph readers. */
#ifndef BTH_FORMATS_READERS_H
#define BTH_FORMATS_READERS_H

#include "planner/formats/dims.h"

struct bth_onnx_model;

/* Decodes the open file `graph->file`, or else `bytes`. The model lives as long as the graph, and
 * never changes. Errors do not name the file. */
enum berth_status bth_onnx_decode(struct berth_graph *graph, struct bth_bytes bytes,
                                  const struct bth_onnx_model **out_model,
                                  struct berth_error *error);

/* Each fills the empty graph `dims->graph`; its errors name file and place. */
enum berth_status bth_dsl_read(struct bth_bytes file, struct bth_dims *dims,
                               struct berth_error *error);
enum berth_status bth_onnx_read(const struct bth_onnx_model *model, struct bth_dims *dims,
                                struct berth_error *error);

bth_file_screen bth_dsl_screen;

/* For berth_graph_file. A graph that is read again keeps the list of the first. */
enum berth_status bth_graph_note_file(struct berth_graph *graph, enum berth_graph_file_kind kind,
                                      const char *path, struct berth_error *error);

/* Makes the same graph under other dims, without reading a file or copying an ONNX weight. What
 * `options` leaves open stays as it was given to `graph`, but a dim that had the value of its
 * expression follows that. The graph that was loaded first must outlive the new one. `graph` is
 * only read. BERTH_BAD_ARGUMENT for a graph that was built call by call. */
enum berth_status bth_graph_reread(const struct berth_graph *graph,
                                   const struct berth_load_options *options,
                                   struct berth_graph **out_graph, struct berth_error *error);

#endif
