/* Stands in for cuda.c in a build with RILLE_CUDA=OFF, whose gate never gets this far. */
#include <stdio.h>

#include "runtime/device.h"

struct device *cuda_device_new(char reason[REASON_SIZE])
{
    snprintf(reason, REASON_SIZE, "this build holds no driver code");
    return NULL;
}
