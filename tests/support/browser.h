/* One tab of a headless Chromium, through the DevTools protocol on two pipes. */
#ifndef TESTS_BROWSER_H
#define TESTS_BROWSER_H

#include "tests/support/command.h"

/* Skips the suite if there is no browser, so add_tests calls it. BERTH_BROWSER may name one. */
void need_browser(void);

/* Loads a file of the test's folder. The browser starts with the first, and ends with the test. An
 * exception in the page fails the test, and so does anything that the page tries to load. */
void open_page(const char *path);

/* `parameters` is JSON. The result lasts until the test ends. */
json_t *browser_call(const char *method, const char *parameters);

/* The value of a JavaScript expression, once the page has drawn its next frame. */
json_t *evaluate(const char *expression);

#endif
