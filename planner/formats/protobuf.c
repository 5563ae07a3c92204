/* protobuf-c says only that it failed, and recurses without limit. So the framing is checked
 * first, which finds the place of a fault and bounds the depth. */
#include "planner/formats/protobuf.h"

#define MAX_DEPTH 100

struct frame {
    const ProtobufCMessageDescriptor *descriptor;
    const char *field; /* that holds this message */
    uint64_t end;      /* as its length claims, which may be past the end of the file */
};

struct scanner {
    const unsigned char *bytes;
    size_t size;
    size_t at;
    struct frame frames[MAX_DEPTH];
    size_t depth;
};

enum fault {
    SOUND,
    TRUNCATED,
    MALFORMED,
    TOO_DEEP
};

static enum fault read_varint(struct scanner *s, uint64_t *out_value)
{
    *out_value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (s->at == s->size)
            return TRUNCATED;
        *out_value |= (uint64_t)(s->bytes[s->at] & 0x7F) << shift;
        if (s->bytes[s->at++] < 0x80)
            return SOUND;
    }
    return MALFORMED;
}

/* The length of a field's payload; that of a varint is consumed here, and 0. */
static enum fault read_length(struct scanner *s, uint64_t wire_type, uint64_t *out_length)
{
    uint64_t value = 0;

    *out_length = wire_type == PROTOBUF_C_WIRE_TYPE_64BIT   ? 8
                  : wire_type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4
                                                            : 0;
    if (wire_type == PROTOBUF_C_WIRE_TYPE_VARINT)
        return read_varint(s, &value);
    if (wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        return read_varint(s, out_length);
    return *out_length ? SOUND : MALFORMED;
}

static enum fault scan_field(struct scanner *s)
{
    const struct frame *frame = &s->frames[s->depth - 1];
    uint64_t key = 0;
    uint64_t length = 0;
    enum fault fault = read_varint(s, &key);

    if (fault == SOUND)
        fault = key >> 3 == 0 || key > UINT32_MAX ? MALFORMED : read_length(s, key & 7, &length);
    if (fault != SOUND)
        return fault;
    if (s->at > frame->end || length > frame->end - s->at)
        return MALFORMED;
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(frame->descriptor, (unsigned)(key >> 3));
    if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) {
        if ((key & 7) != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            return MALFORMED;
        if (s->depth == MAX_DEPTH)
            return TOO_DEEP;
        s->frames[s->depth++] = (struct frame){field->descriptor, field->name, s->at + length};
        return SOUND;
    }
    if (length > s->size - s->at)
        return TRUNCATED;
    s->at += length;
    return SOUND;
}

static enum berth_status check_framing(const ProtobufCMessageDescriptor *descriptor,
                                       struct bth_bytes file, struct berth_error *error)
{
    struct scanner s = {file.data, file.size, 0, {{descriptor, NULL, UINT64_MAX}}, 1};
    enum fault fault = SOUND;

    while (fault == SOUND && (s.depth > 1 || s.at < s.size)) {
        if (s.at == s.frames[s.depth - 1].end)
            s.depth--;
        else
            fault = scan_field(&s);
    }
    if (fault == SOUND)
        return BERTH_OK;
    if (fault == TOO_DEEP)
        return BTH_BAD(error, "byte %zu: messages are nested more than %d deep", s.at, MAX_DEPTH);
    bth_error_set(error, BERTH_BAD_INPUT, "byte %zu: the file is %s, or is no ONNX %s",
                  fault == TRUNCATED ? s.size : s.at, fault == TRUNCATED ? "truncated" : "damaged",
                  descriptor->short_name);
    for (size_t i = 1; i < s.depth; i++)
        bth_error_append(error, "%s%s", i == 1 ? "; it breaks off in " : ".", s.frames[i].field);
    return BERTH_BAD_INPUT;
}

struct source {
    struct bth_region *region;
    bool exhausted;
};

static void *take(void *context, size_t size)
{
    struct source *source = context;
    void *memory = bth_region_alloc(source->region, size, 1);

    source->exhausted |= !memory;
    return memory;
}

static void leave(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

enum berth_status bth_protobuf_decode(const ProtobufCMessageDescriptor *descriptor,
                                      struct bth_bytes file, struct bth_region *region,
                                      void **out_message, struct berth_error *error)
{
    struct source source = {region, false};
    ProtobufCAllocator allocator = {take, leave, &source};

    if (file.size == 0)
        return BTH_BAD(error, "the file is empty");
    BTH_TRY(check_framing(descriptor, file, error));
    *out_message = protobuf_c_message_unpack(descriptor, &allocator, file.size, file.data);
    if (*out_message)
        return BERTH_OK;
    if (source.exhausted)
        return BTH_NO_MEMORY(error);
    return BTH_BAD(error, "the file is damaged, or is no ONNX %s: a field has the wrong type",
                   descriptor->short_name);
}
