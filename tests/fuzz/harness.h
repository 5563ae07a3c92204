/* What the fuzz targets share. Besides the sanitizers' findings, a target stops at an error that
 * does not name its file, and at a result of berth's that berth's own checker refuses. */
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include <berth/planner.h>
#include <protobuf-c/protobuf-c.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

extern struct berth_error fault;

void stop(const char *broken) __attribute__((noreturn));

#define HOLDS(condition) ((condition) ? (void)0 : stop(#condition))

/* Writes the input to a file with this name, in a folder of the process's own. */
const char *as_file(const char *name, const uint8_t *data, size_t size);

/* Whether a reader took the file. */
bool accepted(enum berth_status status, const char *path);

/* Ends each search at its first answer. */
const struct berth_cancel *hurry(void);

/* Takes over a graph that was read, and does with it what a user would. */
void use_graph(struct berth_graph *graph, uint64_t choice);

/* An array that loads is saved over its file, and must read back as the same. */
void use_array_file(const char *path);

/* A plan that is written reads back as the same. */
void expect_round_trip(const struct berth_plan *plan);

/* mutate.c. Mutations that keep a file well formed: half of them, beside libFuzzer's own. */
size_t mutate_text(uint8_t *data, size_t size, size_t capacity, uint64_t seed);
size_t mutate_message(const ProtobufCMessageDescriptor *descriptor, uint8_t *data, size_t size,
                      size_t capacity, uint64_t seed);

#endif
