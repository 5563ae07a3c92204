/* Seeded graphs of the layers that real networks have, with branches, on shapes that change. */
#ifndef TESTS_RANDOM_NETWORK_H
#define TESTS_RANDOM_NETWORK_H

#include <stdint.h>

/* DSL text that lasts until the test ends. Its inputs and outputs are f32. */
const char *random_network(uint64_t seed);

#endif
