#ifndef CLI_PICTURE_H
#define CLI_PICTURE_H

#include <berth/pack.h>

/* Prints a LaTeX document that draws the packing, which has offsets. */
void print_picture(const struct berth_lifetimes *lifetimes, const struct berth_packing_info *info);

#endif
