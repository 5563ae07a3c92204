/* All of the library berth: the planner, and the OpenCL runtime. */
#ifndef BERTH_BERTH_H
#define BERTH_BERTH_H

#include <berth/device.h>
#include <berth/executor.h>
#include <berth/planner.h>
#include <berth/runtime.h>

#endif
