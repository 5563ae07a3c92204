/* Names from users' files, as text in other languages. */
#ifndef BTH_EXPORT_ESCAPE_H
#define BTH_EXPORT_ESCAPE_H

#include "base/text.h"

/* These two are for people to read. Bytes that are no UTF-8, control characters and those that turn
 * the direction of writing are spelled "\xNN". */

/* For XML and HTML, as an element's text. A name of more than `most` characters keeps its end. */
void bth_add_markup(struct bth_text *text, const char *name, size_t most);

/* A JSON string, which cannot end a <script>. NULL is the empty one. */
void bth_add_script_string(struct bth_text *text, const char *name);

/* A C string literal in ASCII, with exactly the name's bytes. It holds no trigraph, and nothing
 * that starts or ends a comment. */
void bth_add_c_string(struct bth_text *text, const char *name);

#endif
