/* Files that stand where a model or an array should, after a download that went astray. */
#ifndef BTH_FORMATS_IMPOSTOR_H
#define BTH_FORMATS_IMPOSTOR_H

#include "base/file.h"

/* So many of a file's first bytes tell. */
#define BTH_IMPOSTOR_BYTES 32

/* Fails if the file is one, and says what it is. The error does not name the file. */
enum berth_status bth_refuse_impostor(struct bth_bytes start, struct berth_error *error);

#endif
