/* What the adapters that rent whole machines have in common. */
#pragma once

#include "weir/adapter.h"

#define TAG_INSTALLATION "weir-installation"
#define TAG_TARGET "weir-target"
#define TAG_ATTEMPT "weir-attempt"
#define TAG_EXPIRES "weir-expires" /* epoch seconds */

/* A cloud's own settings follow this struct. */
struct vm_target {
    struct target target;
    const char *region;
    const char *endpoint;
    const char *metadata_endpoint;
    const char *image;
    int64_t disk_bytes;
    const char *proxy;
};

struct machine_shape {
    const char *type;
    int64_t cpus;
    int64_t memory_gib;
};

struct provider {
    const char *name;
    const char *home;    /* the country whose law the operator is under everywhere */
    const char *regions; /* " region=CC region=CC " */
    const char *metadata_endpoint;
    const char *spot_check; /* shell code that succeeds once $metadata warns of a preemption */
    const struct machine_shape *shapes; /* ends with a NULL type */
};

extern const struct type type_vm_target;

int vm_describe(struct vm_target *vm, const struct provider *provider, const struct site *site,
                struct arena *arena, struct error *err);

/* Runs as root at first boot. It holds the attempt's token and no other secret. */
char *vm_boot_script(struct call *call, const struct launch *launch,
                     const struct provider *provider);
