/* Decoding a Protocol Buffers message, with errors that say where it is broken. */
#ifndef BTH_FORMATS_PROTOBUF_H
#define BTH_FORMATS_PROTOBUF_H

#include "base/file.h"

#include <protobuf-c/protobuf-c.h>

/* The message lives in `region`. Errors do not name the file. */
enum berth_status bth_protobuf_decode(const ProtobufCMessageDescriptor *descriptor,
                                      struct bth_bytes file, struct bth_region *region,
                                      void **out_message, struct berth_error *error);

#endif
