#include "runtime/poison.h"

#include <string.h>

#include "base/error.h"

void poison_suspect(rille_stream *stream, const struct plan *plan)
{
    struct device *device = stream->device;
    if (device->host_addressable)
        return;
    pthread_mutex_lock(&device->lock);
    struct suspect *place = device->suspects, *last = place + MOST_SUSPECTS - 1;
    while (place < last && place->plan)
        place++;
    /* When there are too many, another compiler's kernel is the likeliest. */
    if (!place->plan || plan->imports.count)
        *place = (struct suspect){stream, plan};
    pthread_mutex_unlock(&device->lock);
}

void poison_acquit(rille_stream *stream, const struct plan *plan)
{
    struct device *device = stream->device;
    if (device->host_addressable)
        return;
    pthread_mutex_lock(&device->lock);
    for (int i = 0; i < MOST_SUSPECTS; i++)
        if (device->suspects[i].plan == plan && device->suspects[i].stream == stream)
            device->suspects[i].plan = NULL;
    pthread_mutex_unlock(&device->lock);
}

static void blame(struct device *device, const char *cause, int code)
{
    char names[sizeof device->poison / 2] = "";
    for (int i = 0; i < MOST_SUSPECTS; i++) {
        const struct plan *plan = device->suspects[i].plan;
        size_t used = strlen(names);
        if (plan)
            snprintf(names + used, sizeof names - used, "%s'%s' from %s:%d", used ? " or " : "",
                     plan->name, plan->where ? plan->where->file : "?",
                     plan->where ? plan->where->line : 0);
    }
    snprintf(device->poison, sizeof device->poison,
             "the CUDA context of %s was poisoned by %s (error %d) in %s%s; nothing more can run "
             "there until the process is restarted",
             device_word(device), cause, code, *names ? "the kernel " : "code that is not rille's",
             names);
    device->is_poisoned = true;
}

void poison_device(struct device *device, const char *cause, int code)
{
    pthread_mutex_lock(&device->lock);
    if (!device->is_poisoned)
        blame(device, cause, code);
    pthread_mutex_unlock(&device->lock);
}

bool refuse_poisoned(const struct device *device, rille_error **error)
{
    return fail(error, RILLE_ERROR_DEVICE, "%s", device->poison);
}
