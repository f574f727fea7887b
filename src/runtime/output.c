#include "runtime/output.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/host_abi.h"
#include "base/text.h"

/* A record that starts in time may run over. */
static const size_t output_size =
    sizeof(struct output) + (OUTPUT_WORDS + RECORD_HEADER + MOST_TEXT_WORDS) * sizeof(rille_datum);

bool output_prepare(struct device *device, const struct plan *plan, rille_datum *slots,
                    rille_error **error)
{
    struct stream *stream = &device->stream;
    if (!stream->output &&
        !(stream->output = device->operations->allocate(device, output_size, error)))
        return false;
    slots[plan->output_slot].pointer = stream->output;
    slots[plan->output_slot + 1].u64 = (uintptr_t)plan;
    return stream->has_printed = true;
}

static size_t print_record(const rille_datum *record)
{
    const struct plan *plan = record[RECORD_PLAN].pointer;
    return RECORD_HEADER + (size_t)text_write(stdout, &plan->sites.items[record[RECORD_SITE].i64],
                                              record + RECORD_HEADER);
}

void rille_runtime_print(const rille_datum *record)
{
    print_record(record);
}

bool output_flush(struct device *device, rille_error **error)
{
    struct stream *stream = &device->stream;
    struct output head, empty = {0};
    if (!stream->has_printed)
        return true;
    stream->has_printed = false;
    if (!device->operations->copy(device, TO_HOST, stream->output, &head, sizeof head, error) ||
        !device->operations->copy(device, TO_DEVICE, stream->output, &empty, sizeof empty, error))
        return false;
    if (!head.used)
        return true;

    size_t size =
        head.used < OUTPUT_WORDS ? sizeof head + head.used * sizeof(rille_datum) : output_size;
    struct output *copy = malloc(size);
    bool is_copied =
        copy ? device->operations->copy(device, TO_HOST, stream->output, copy, size, error)
             : fail_memory(error);
    for (size_t at = 0; copy && is_copied && at < head.used && at < OUTPUT_WORDS;)
        at += print_record(copy->words + at);
    free(copy);
    fflush(stdout);
    if (head.dropped)
        fprintf(stderr,
                "rille: %" PRIu64
                " printed lines were dropped for want of room; print fewer between waits\n",
                head.dropped);
    return is_copied;
}

void output_free(struct device *device)
{
    if (device->stream.output)
        device->operations->release(device, device->stream.output, output_size);
}
