/* Rows and whole numbers, as spreadsheets save them. Errors give only the cause. */
#ifndef BTH_FORMATS_CSV_H
#define BTH_FORMATS_CSV_H

#include "base/file.h"

struct bth_csv_field {
    const char *text; /* without its quotes, or blanks outside them */
    struct bth_place place;
};

/* It may be copied, to look ahead. The fields last until the next row of either copy. */
struct bth_csv {
    const char *at;
    const char *end;
    struct bth_place place; /* of `at`; after a failure, of its cause */
    char delimiter;
    char *scratch; /* for a row's text */
    struct bth_csv_field *fields;
    size_t field_count;
    size_t width; /* with the empty fields at its end */
};

#define BTH_CSV_MAX_FIELDS 16384 /* a spreadsheet's most columns */

/* Reads UTF-8, or UTF-16 with a byte order mark. What it needs lives in `region`. */
enum berth_status bth_csv_open(struct bth_csv *csv, struct bth_bytes file,
                               struct bth_region *region, struct berth_error *error);

/* The start of a file, without half a character of UTF-16 at its end. */
struct bth_bytes bth_csv_trim_start(struct bth_bytes start);

/* Reads the next row that is not blank, without the empty fields at its end. At the end of the
 * file it has no fields. */
enum berth_status bth_csv_next(struct bth_csv *csv, struct berth_error *error);

/* Whether only blank rows are left. */
bool bth_csv_is_over(const struct bth_csv *csv);

/* Whatever it holds. */
void bth_csv_skip_line(struct bth_csv *csv);

/* Takes digits in groups, and a fraction of zeros, where only one reading is possible. */
enum berth_status bth_csv_integer(const struct bth_csv *csv, const char *text, int64_t *out_value,
                                  struct berth_error *error);

/* Whether a spreadsheet would run the text, once its leading apostrophes are gone. Such a text is
 * written with one more, and read with one less. */
bool bth_csv_is_formula(const char *text);

#endif
