#ifndef BTH_EXPORT_HEADER_H
#define BTH_EXPORT_HEADER_H

#include "base/text.h"

#include <berth/plan.h>

/* Writes a checked plan as a C header, whose names start with `prefix`. */
enum berth_status bth_write_header(const struct berth_plan *plan, const char *prefix,
                                   struct bth_text *text, struct berth_error *error);

#endif
