/* Seeded graphs that are dense with views, work in place, states and external tensors. */
#ifndef TESTS_RANDOM_GRAPH_H
#define TESTS_RANDOM_GRAPH_H

#include <stdint.h>

/* DSL text that lasts until the test ends. All its tensors are f32. It writes its kernels' file. */
const char *random_graph(uint64_t seed);

#endif
