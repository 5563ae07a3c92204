/* Reads the DSL, then plans and checks what it has read. */
#include "tests/fuzz/harness.h"

#include <string.h>

/* An input may name files, but none outside its own folder. */
static bool leaves_folder(const uint8_t *data, size_t size)
{
    return memmem(data, size, "\"/", 2) || memmem(data, size, "../", 3) ||
           memmem(data, size, "\\x2", 3);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = as_file("input.berth", data, size);
    struct berth_graph *graph = NULL;

    if (!leaves_folder(data, size) && accepted(berth_graph_load(path, NULL, &graph, &fault), path))
        use_graph(graph, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return mutate_text(data, size, capacity, seed);
}
