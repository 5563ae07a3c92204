/* Reads ONNX, then plans and checks what it has read. */
#include "tests/fuzz/harness.h"

#include "onnx.pb-c.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = as_file("input.onnx", data, size);
    const struct berth_load_options options = {sizeof options, &(struct berth_dim){"h", 3},
                                               memmem(data, size, "\x12\x01h", 3) != NULL};
    struct berth_graph *graph = NULL;

    if (accepted(berth_graph_load(path, &options, &graph, &fault), path))
        use_graph(graph, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_message(&onnx__model_proto__descriptor, data, size, capacity, seed);
}
