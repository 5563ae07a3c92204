/* What berth knows about a device. */
#ifndef BTH_DEVICE_DEVICE_H
#define BTH_DEVICE_DEVICE_H

#include "base/region.h"
#include "runtime/device/driver.h"

struct bth_device {
    struct berth_device about;
    struct berth_target target;
    cl_platform_id platform;
    const char *driver_version;
    size_t max_group_size;
    uint64_t local_bytes; /* for one work-group */
    uint64_t max_constant_bytes;
    size_t max_image_width; /* 0 if it has no images */
    size_t max_image_height;
    uint32_t vector_width; /* floats in one of its registers */
    bool has_doubles;
    bool exact_division;       /* it can round single-precision division and roots correctly */
    bool hangs_with_callbacks; /* of events */
};

/* The device points into itself, and into `region`. */
enum berth_status bth_device_describe(const struct bth_driver *cl, cl_device_id id,
                                      struct bth_region *region, struct bth_device *out_device,
                                      struct berth_error *error);

enum berth_status bth_devices_create(const struct bth_driver *cl,
                                     struct berth_devices **out_devices, struct berth_error *error);

#endif
