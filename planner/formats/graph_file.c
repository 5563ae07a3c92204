/* Chooses the reader for a graph file, and does what all readers need. */
#include "base/options.h"
#include "base/text.h"
#include "planner/formats/readers.h"
#include "planner/graph/fold.h"

#include <stdlib.h>
#include <string.h>

typedef enum berth_status reader(struct bth_bytes file, struct bth_dims *dims,
                                 struct berth_error *error);

static enum berth_status fill(reader *read, struct bth_bytes file, struct bth_dims *dims,
                              struct berth_error *error)
{
    enum berth_status status = bth_dims_begin(dims, error);

    if (status == BERTH_OK) {
        BTH_TRY(read(file, dims, error));
        status = bth_dims_end(dims, error);
    }
    if (status == BERTH_OK && dims->graph->outputs.count == 0 && dims->graph->states.count == 0)
        status = BTH_BAD(error, "the graph has no output");
    if (status != BERTH_OK)
        bth_error_prefix(error, "%s", dims->graph->path);
    return status;
}

static enum berth_status read_graph(reader *read, struct bth_bytes file, const char *path,
                                    const struct berth_load_options *given,
                                    struct berth_graph **out_graph, struct berth_error *error)
{
    struct berth_load_options options;
    struct bth_dims dims = {.options = &options};

    BTH_TRY(bth_options_read(&options, sizeof options, given, error));
    BTH_TRY(berth_graph_create(path, &dims.graph, error));
    const enum berth_status status = fill(read, file, &dims, error);
    bth_dims_free(&dims);
    bth_folder_forget(dims.graph->folder);
    if (status == BERTH_OK)
        *out_graph = dims.graph;
    else
        berth_graph_destroy(dims.graph);
    return status;
}

/* Under any other name, a model is told by its first field, ir_version: no text begins so. */
static bool is_onnx(const char *path, struct bth_bytes file)
{
    return bth_text_ends_with(path, ".onnx") ||
           (file.size > 0 && *(const char *)file.data == '\x08');
}

enum berth_status berth_graph_load(const char *path, const struct berth_load_options *options,
                                   struct berth_graph **out_graph, struct berth_error *error)
{
    char *data = NULL;
    size_t size = 0;

    BTH_REQUIRE(out_graph, error);
    *out_graph = NULL;
    BTH_REQUIRE(path, error);
    BTH_TRY(bth_file_read(path, &data, &size, error));
    const struct bth_bytes file = {data, size};
    const enum berth_status status = read_graph(is_onnx(path, file) ? bth_onnx_read : bth_dsl_read,
                                                file, path, options, out_graph, error);
    free(data);
    return status;
}

enum berth_status berth_graph_parse(const char *text, const char *path,
                                    const struct berth_load_options *options,
                                    struct berth_graph **out_graph, struct berth_error *error)
{
    BTH_REQUIRE(out_graph, error);
    *out_graph = NULL;
    BTH_REQUIRE(text && path, error);
    return read_graph(bth_dsl_read, (struct bth_bytes){text, strlen(text)}, path, options,
                      out_graph, error);
}
