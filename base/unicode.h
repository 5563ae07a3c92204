/* Characters that cannot be told apart, or seen at all. */
#ifndef BTH_BASE_UNICODE_H
#define BTH_BASE_UNICODE_H

#include "base/error.h"

enum bth_appearance {
    BTH_VISIBLE,
    BTH_SPACE,     /* of any width but none; or a byte order mark */
    BTH_JOINER,    /* invisible, but some scripts and emoji need it after a character of theirs */
    BTH_INVISIBLE, /* a control character or a mark of format */
};

/* The character that starts the text, or 0 if that is not valid UTF-8. */
uint32_t bth_utf8_code(const char *text, size_t length);

/* ASCII counts as visible. */
enum bth_appearance bth_appearance_of(uint32_t code);

/* If the name is not ASCII, adds its code points to the message: two names may look the same. */
void bth_error_spell(struct berth_error *error, const char *name);

/* Fails with "unknown name", and spells it. */
#define BTH_UNKNOWN_NAME(error, name)                                                              \
    (bth_error_set((error), BERTH_BAD_INPUT, "unknown name \"%s\"", (name)),                       \
     bth_error_spell((error), (name)), (enum berth_status)BERTH_BAD_INPUT)

#endif
