/* The one interface to a device. Nothing above it asks which implementation it has. */
#ifndef RILLE_RUNTIME_DEVICE_H
#define RILLE_RUNTIME_DEVICE_H

#include <pthread.h>

#include "base/plan.h"
#include "config/gate.h"

struct launch {
    struct plan *plan;
    const struct variant *variant;
    rille_datum *slots;     /* the device fills in SLOT_WORKSPACE */
    const rille_grid *grid; /* of an explicit kernel */
    const int64_t *counts;  /* of a loop */
    int64_t iterations;     /* or threads; never 0 */
};

enum copy_direction { TO_DEVICE, TO_HOST };

struct device;

/* All work is queued in one order. Memory is returned zeroed. A copy is over, as far as its host
 * side is concerned, when it returns. */
struct device_operations {
    void *(*allocate)(struct device *device, size_t size, rille_error **error);
    void (*release)(struct device *device, void *memory, size_t size);
    bool (*copy)(struct device *device, enum copy_direction direction, void *device_memory,
                 void *host_memory, size_t size, rille_error **error);
    bool (*load)(struct device *device, const struct plan *plan, struct variant *variant,
                 rille_error **error);
    void (*unload)(struct device *device, struct variant *variant);
    bool (*launch)(struct device *device, const struct launch *launch, rille_error **error);
    /* Waits for all work, and hands over the first fault and the last reduction's result. */
    bool (*wait)(struct device *device, struct mailbox *mail, rille_error **error);
    void (*destroy)(struct device *device);
};

enum { MOST_PLANS_IN_FLIGHT = 256 };

/* What has been launched since the last wait. */
struct stream {
    int busy;           /* there is work to wait for, or a fault to raise */
    rille_error *fault; /* not yet raised */
    rille_datum result;
    struct plan *plans[MOST_PLANS_IN_FLIGHT]; /* a fault record may point to any of these */
    int plan_count;
    struct output *output; /* on the device */
    bool has_printed;
};

struct device {
    const struct device_operations *operations;
    _Atomic int references;
    /* Held around every use, since host functions launch from threads of their own. */
    pthread_mutex_t lock;
    struct target target;
    char name[128];
    bool unified;          /* allocate what the host can address too */
    bool host_addressable; /* the host can always address what is allocated */
    /* In iterations: how much work repays the full compile, what a launch itself counts as, and
     * from what size a loop gains by knowing that its arrays are aligned. */
    double full_work, launch_work;
    int64_t aligned_from;
    int most_shared; /* bytes for one block */
    _Atomic int64_t live_buffers;
    uint64_t launches, ready_launches;
    struct stream stream;
};

struct device *cpu_device_new(rille_error **error);

/* The gate's last step. It gives the GPU's description, or the reason why there is none. */
struct device *cuda_device_new(char reason[REASON_SIZE]);

static inline const char *device_word(const struct device *device)
{
    return device->target.device == DEVICE_CUDA ? "the GPU" : "the CPU";
}

static inline void device_lock(struct device *device)
{
    pthread_mutex_lock(&device->lock);
}

/* Returns `result`. */
static inline bool device_unlock(struct device *device, bool result)
{
    pthread_mutex_unlock(&device->lock);
    return result;
}

void device_release(struct device *device);

#endif
