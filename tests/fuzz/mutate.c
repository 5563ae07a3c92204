/* Random bytes seldom get past a parser. These mutations change one number, word, line or field,
 * and so reach what lies behind it. */
#include "tests/fuzz/harness.h"

#include "base/checked.h"
#include "base/random.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct span {
    size_t start;
    size_t end;
};

static size_t below(uint64_t *seed, size_t limit)
{
    return (size_t)(bth_random_next(seed) % limit);
}

/* Small, or next to a power of two at which arithmetic breaks. */
static int64_t odd_number(uint64_t *seed)
{
    static const unsigned powers[] = {8, 16, 24, 31, 32, 40, 60, 61, 62, 63, 63};

    if (below(seed, 2))
        return (int64_t)below(seed, 12) - 3;
    const uint64_t near = (UINT64_C(1) << powers[below(seed, BTH_COUNT(powers))]) - below(seed, 2);
    return (int64_t)(below(seed, 4) ? near : 0 - near);
}

/* Frees the text. */
static size_t hand_back(struct bth_text text, uint8_t *data, size_t size, size_t capacity)
{
    const bool fits = text.length > 0 && text.length <= capacity;

    if (fits)
        memcpy(data, text.data, text.length);
    free(text.data);
    return fits ? text.length : LLVMFuzzerMutate(data, size, capacity);
}

/* ---- Text ---- */

static bool in_number(char c)
{
    return bth_is_digit(c);
}

static bool in_word(char c)
{
    return bth_is_digit(c) || c == '_' || (bth_to_lower(c) >= 'a' && bth_to_lower(c) <= 'z');
}

static bool in_line(char c)
{
    return c != '\n';
}

/* Any of the runs of such characters, or an empty span. */
static struct span pick_run(const char *text, size_t size, bool (*inside)(char), uint64_t *seed)
{
    struct span picked = {0};

    for (size_t at = 0, count = 0; at < size; at++) {
        const size_t start = at;

        while (at < size && inside(text[at]))
            at++;
        if (at > start && below(seed, ++count) == 0)
            picked = (struct span){start, at};
    }
    return picked;
}

size_t mutate_text(uint8_t *data, size_t size, size_t capacity, uint64_t seed)
{
    static bool (*const kinds[])(char) = {in_number, in_number, in_number, in_word, in_line};
    const size_t kind = below(&seed, 2 * BTH_COUNT(kinds));
    const char *text = (const char *)data;
    struct bth_text changed = {0};

    if (kind >= BTH_COUNT(kinds))
        return LLVMFuzzerMutate(data, size, capacity);
    struct span old = pick_run(text, size, kinds[kind], &seed);
    const struct span other = pick_run(text, size, kinds[kind], &seed);
    bth_text_add(&changed, text, old.start);
    if (kinds[kind] == in_number)
        bth_text_printf(&changed, "%" PRId64, odd_number(&seed));
    else
        bth_text_add(&changed, text + other.start, other.end - other.start);
    if (kinds[kind] == in_line && old.start > 0 && below(&seed, 2))
        old.end = old.start - 1;
    bth_text_add(&changed, text + old.end, size - old.end);
    return hand_back(changed, data, size, capacity);
}

/* ---- Protocol Buffers ---- */

struct rewriter {
    const uint8_t *data;
    uint64_t seed;
    size_t fields; /* met so far */
    size_t chosen;
    struct span other_string;
    size_t strings;
};

static uint64_t take_varint(const struct rewriter *r, struct span *rest)
{
    uint64_t value = 0;

    for (unsigned shift = 0; rest->start < rest->end && shift < 64; shift += 7) {
        const uint8_t byte = r->data[rest->start++];

        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Frees the payload. */
static void put_field(struct bth_text *out, uint64_t key, struct bth_text payload)
{
    bth_text_add_varint(out, key);
    if ((key & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        bth_text_add_varint(out, payload.length);
    if (payload.length > 0)
        bth_text_add(out, payload.data, payload.length);
    free(payload.data);
}

static struct bth_text copy_of(const struct rewriter *r, struct span span)
{
    struct bth_text copy = {0};

    bth_text_add(&copy, r->data + span.start, span.end - span.start);
    return copy;
}

static struct bth_text changed_value(struct rewriter *r, uint64_t key, struct span value,
                                     bool is_string)
{
    const size_t size = value.end - value.start;
    const int64_t number = odd_number(&r->seed);
    const float real = (float)number / 2;
    struct bth_text text = {0};

    if ((key & 7) == PROTOBUF_C_WIRE_TYPE_VARINT) {
        bth_text_add_varint(&text, (uint64_t)number);
        return text;
    }
    if (is_string && below(&r->seed, 2))
        return copy_of(r, r->other_string);
    text = copy_of(r, value);
    if (is_string || size < sizeof real) {
        bth_text_printf(&text, "%32s", "");
        text.length = LLVMFuzzerMutate((uint8_t *)text.data, size, text.length);
    } else if (size >= sizeof number && below(&r->seed, 4)) {
        memcpy(text.data + below(&r->seed, size / sizeof number) * sizeof number, &number,
               sizeof number);
    } else {
        memcpy(text.data + below(&r->seed, size / sizeof real) * sizeof real, &real, sizeof real);
    }
    return text;
}

/* Copies a message, but drops, doubles or changes the chosen field. */
/* NOLINTNEXTLINE(misc-no-recursion): each level takes bytes of the input. */
static struct bth_text rewrite(struct rewriter *r, const ProtobufCMessageDescriptor *descriptor,
                               struct span rest)
{
    struct bth_text out = {0};

    while (rest.start < rest.end) {
        const uint64_t key = take_varint(r, &rest);
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(descriptor, (unsigned)(key >> 3));
        const bool framed = (key & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        const uint64_t length = framed                                    ? take_varint(r, &rest)
                                : (key & 7) == PROTOBUF_C_WIRE_TYPE_32BIT ? 4
                                                                          : 8;
        struct span value = {rest.start, rest.start + BTH_MIN(length, rest.end - rest.start)};
        const bool is_string = framed && field && field->type == PROTOBUF_C_TYPE_STRING;
        const bool nested = framed && field && field->type == PROTOBUF_C_TYPE_MESSAGE;
        const size_t change = ++r->fields == r->chosen ? 1 + below(&r->seed, nested ? 2 : 8) : 0;

        if ((key & 7) == PROTOBUF_C_WIRE_TYPE_VARINT) {
            take_varint(r, &rest);
            value.end = rest.start;
        }
        rest.start = value.end;
        if (is_string && !r->chosen && below(&r->seed, ++r->strings) == 0)
            r->other_string = value;
        if (change == 2)
            put_field(&out, key, copy_of(r, value));
        if (change > 2)
            put_field(&out, key, changed_value(r, key, value, is_string));
        else if (change != 1)
            put_field(&out, key, nested ? rewrite(r, field->descriptor, value) : copy_of(r, value));
    }
    return out;
}

size_t mutate_message(const ProtobufCMessageDescriptor *descriptor, uint8_t *data, size_t size,
                      size_t capacity, uint64_t seed)
{
    struct rewriter r = {data, seed};

    if (size == 0 || below(&r.seed, 4) == 0)
        return LLVMFuzzerMutate(data, size, capacity);
    free(rewrite(&r, descriptor, (struct span){0, size}).data);
    r.chosen = 1 + below(&r.seed, r.fields);
    r.fields = 0;
    return hand_back(rewrite(&r, descriptor, (struct span){0, size}), data, size, capacity);
}
