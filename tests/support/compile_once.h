/* For a test that has the same few programs built again and again, in one context. */
#ifndef TESTS_COMPILE_ONCE_H
#define TESTS_COMPILE_ONCE_H

#include "tests/support/device.h"

/* From here on, `driver` answers with the program that it made the first time. */
void compile_once(void);

#endif
