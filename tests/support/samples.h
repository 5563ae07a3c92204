/* Small inputs that reach far into the readers and the planner. Each list ends in NULL. */
#ifndef TESTS_SAMPLES_H
#define TESTS_SAMPLES_H

/* DSL text. Each has the dim "n". */
extern const char *const sample_graphs[];

/* For write_model. */
extern const char *const sample_models[];

/* CSV text. */
extern const char *const sample_lifetimes[];

#endif
