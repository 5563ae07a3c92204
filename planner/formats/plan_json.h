/* The words of the plan format, for its reader and its writer. docs/formats.md is the reference. */
#ifndef BTH_FORMATS_PLAN_JSON_H
#define BTH_FORMATS_PLAN_JSON_H

#include "planner/formats/json.h"
#include "planner/plan/plan.h"

#define BTH_PLAN_FORMAT "berth-plan"
#define BTH_PLAN_VERSION 1

/* Both end in NULL. Flags go by their bit. */
extern const char *const bth_tensor_kind_names[];
extern const char *const bth_plan_flag_names[];

#endif
