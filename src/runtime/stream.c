#include "runtime/stream.h"

#include <stdlib.h>

#include "base/error.h"
#include "runtime/fault.h"
#include "runtime/output.h"

void stream_hold(struct device *device, struct plan *plan)
{
    struct stream *stream = &device->stream;
    if (!plan->in_flight) {
        if (stream->plan_count == MOST_PLANS_IN_FLIGHT)
            stream_settle(device);
        plan->in_flight = true;
        plan->references++;
        stream->plans[stream->plan_count++] = plan;
    }
    stream->busy = true;
}

void stream_settle(struct device *device)
{
    struct stream *stream = &device->stream;
    struct mailbox mail = {0};
    rille_error **first_failure = stream->fault ? NULL : &stream->fault;
    if (device->operations->wait(device, &mail, first_failure) &&
        output_flush(device, first_failure) && mail.fault.plan)
        fault_describe(&mail.fault, first_failure);
    stream->result = mail.result;
    while (stream->plan_count) {
        struct plan *plan = stream->plans[--stream->plan_count];
        plan->in_flight = false;
        plan_release(plan);
    }
    stream->busy = stream->fault != NULL;
}

bool stream_wait(struct device *device, rille_error **error)
{
    struct stream *stream = &device->stream;
    if (!stream->busy)
        return true;
    stream_settle(device);
    rille_error *fault = stream->fault;
    stream->fault = NULL;
    stream->busy = false;
    return !fault || error_pass(error, fault);
}

void plan_release(struct plan *plan)
{
    if (!plan || --plan->references)
        return;
    for (int device = 0; device < DEVICE_KINDS; device++) {
        for (struct variant *variant; (variant = plan->variants[device]);) {
            plan->variants[device] = variant->next;
            variant->device->operations->unload(variant->device, variant);
            plan->discard(variant);
        }
    }
    arena_free(&plan->arena);
    free(plan);
}

void device_release(struct device *device)
{
    if (!device || --device->references)
        return;
    rille_error_free(device->stream.fault);
    output_free(device);
    device->operations->destroy(device);
}
