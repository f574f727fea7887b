/* Stands in for the other files in a build with RILLE_CUDA=OFF, whose gate never gets this far. */
#include <stdio.h>

#include "base/error.h"
#include "runtime/device.h"

static const char absence[] = "this build holds no driver code";

struct device *cuda_device_new(const rille_embedder *embedder, int number,
                               void *(*meanwhile)(void *), void *data, char reason[REASON_SIZE])
{
    (void)embedder, (void)number, (void)meanwhile, (void)data;
    snprintf(reason, REASON_SIZE, "%s", absence);
    return NULL;
}

void *cuda_link(struct device *device, const struct image *images, int count, size_t *size,
                rille_error **error)
{
    (void)count, (void)size;
    return cuda_load_image(device, images, error);
}

void *cuda_load_image(struct device *device, const struct image *image, rille_error **error)
{
    (void)device, (void)image;
    fail(error, RILLE_ERROR_NO_GPU, "%s", absence);
    return NULL;
}

bool cuda_assemble(const struct plan *plan, struct variant *variant, rille_error **error)
{
    (void)plan;
    return cuda_load_image(variant->device, NULL, error);
}
