/* Runs a plan on paper, element by element, with none of the checker's reasoning. */
#ifndef TESTS_PAPER_H
#define TESTS_PAPER_H

#include <berth/plan.h>

/* Whether each step, and the caller at the end, finds every element that it reads. The plan is one
 * for this graph, with no fusion, and its tensors lie within their buffers. */
bool runs_on_paper(const struct berth_plan *plan, const struct berth_graph *graph);

#endif
