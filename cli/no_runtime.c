/* What needs OpenCL, in a build with --disable-runtime. */
#include "cli/commands.h"

static enum berth_status refuse(struct berth_error *error)
{
    return FAIL(error, BERTH_NO_DEVICE,
                "no OpenCL device: this berth was built with --disable-runtime. It can plan for a "
                "device with --target");
}

enum berth_status run_command(const struct options *options, struct berth_error *error)
{
    (void)options;
    return refuse(error);
}

enum berth_status replay_command(const struct options *options, struct berth_error *error)
{
    (void)options;
    return refuse(error);
}

enum berth_status record_command(const struct options *options, struct berth_error *error)
{
    (void)options;
    return refuse(error);
}

enum berth_status devices_command(const struct options *options, struct berth_error *error)
{
    (void)options;
    return refuse(error);
}

enum berth_status device_target(const char *selector, struct berth_target *out_target,
                                struct berth_error *error)
{
    (void)selector;
    (void)out_target;
    return refuse(error);
}
