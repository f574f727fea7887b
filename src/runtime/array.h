/* Arrays, and the host's view of device memory.
 *
 * Where the host cannot address a buffer it gets a mirror, filled and written back a page at a
 * time, so that reading one element of a huge array is cheap and so is reading them all. */
#ifndef RILLE_RUNTIME_ARRAY_H
#define RILLE_RUNTIME_ARRAY_H

#include "runtime/device.h"

struct rille_buffer {
    rille_window window;
    _Atomic int references;
    struct device *device;
    unsigned char *memory; /* on the device */
    size_t size;
    bool mirrored; /* some page of a mirror is in use */
};

rille_array *array_new(struct device *device, const rille_type *element, int rank,
                       const int64_t *shape, rille_error **error);

void buffer_release(struct rille_buffer *buffer);

/* Writes the mirror back and forgets it, as a launch is about to use the buffer. */
bool buffer_hand_to_device(struct rille_buffer *buffer, rille_error **error);

static inline int64_t element_count(const rille_array *array)
{
    int64_t count = 1;
    for (int axis = 0; axis < array->type->rank; axis++)
        count *= array->shape[axis];
    return count;
}

#endif
