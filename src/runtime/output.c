#include "runtime/output.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/host_abi.h"
#include "base/text.h"

/* A record that starts in time may run over. */
static const size_t output_size =
    sizeof(struct output) + (OUTPUT_WORDS + RECORD_HEADER + MOST_TEXT_WORDS) * sizeof(rille_datum);

bool output_prepare(rille_stream *stream, const struct plan *plan, rille_datum *slots,
                    rille_error **error)
{
    if (!stream->output && !(stream->output = stream->device->operations->allocate(
                                 stream, output_size, RILLE_ZEROED, error)))
        return false;
    slots[plan->output_slot].pointer = stream->output;
    slots[plan->output_slot + 1].u64 = (uintptr_t)plan;
    return true;
}

static size_t print_record(const rille_datum *record)
{
    const struct plan *plan = record[RECORD_PLAN].pointer;
    const rille_embedder *embedder = plan->embedder;
    char *text = NULL;
    size_t length;
    FILE *memory = embedder->log ? open_memstream(&text, &length) : NULL;
    int words = text_write(memory ? memory : stdout, &plan->sites.items[record[RECORD_SITE].i64],
                           record + RECORD_HEADER);
    if (memory && fclose(memory) == 0)
        embedder->log(embedder->data, RILLE_LOG_OUTPUT, text);
    free(text);
    return RECORD_HEADER + (size_t)words;
}

void rille_runtime_print(const rille_datum *record)
{
    print_record(record);
}

static bool may_have_printed(const rille_stream *stream)
{
    for (int i = 0; stream->output && i < stream->plan_count; i++)
        if (stream->plans[i].plan->prints)
            return true;
    return false;
}

bool output_flush(rille_stream *stream, rille_error **error)
{
    const struct device_operations *operations = stream->device->operations;
    struct output head, empty = {0};
    if (!may_have_printed(stream))
        return true;
    if (!operations->copy(stream, TO_HOST, stream->output, &head, sizeof head, error) ||
        !operations->copy(stream, TO_DEVICE, stream->output, &empty, sizeof empty, error))
        return false;
    if (!head.used)
        return true;

    size_t size =
        head.used < OUTPUT_WORDS ? sizeof head + head.used * sizeof(rille_datum) : output_size;
    struct output *copy = malloc(size);
    bool is_copied = copy ? operations->copy(stream, TO_HOST, stream->output, copy, size, error)
                          : fail_memory(error);
    for (size_t at = 0; copy && is_copied && at < head.used && at < OUTPUT_WORDS;)
        at += print_record(copy->words + at);
    free(copy);
    fflush(stdout);
    if (head.dropped)
        warn(&stream->device->embedder,
             "%" PRIu64 " printed lines were dropped for want of room; print fewer between waits",
             head.dropped);
    return is_copied;
}

void output_free(rille_stream *stream)
{
    if (stream->output)
        stream->device->operations->release(stream->device, stream->output, output_size);
}
