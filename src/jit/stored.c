#include "jit/stored.h"

#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/packing.h"
#include "config/options.h"

enum { FORMAT_VERSION = 1 };

/* Every host that rille knows is little-endian. */
struct head {
    char magic[8];
    uint64_t version, checksum;
};

static const struct head own_head = {
    {0x7f, 'R', 'I', 'L', 'L', 'E', '\r', '\n'}, FORMAT_VERSION, 0};

static void pack_blob(struct packing *p, struct blob *blob)
{
    PACK_AS(p, blob->bytes, pack_bytes(p, blob->bytes, &blob->size));
}

static void pack_entry(struct packing *p, struct stored_entry *entry, const struct stored *stored)
{
    PACK_TEXT(p, entry->name);
    if (!p->out && !(entry->plan = calloc(1, sizeof *entry->plan)))
        longjmp(p->escape, PACKING_NO_MEMORY);
    if (!p->out)
        entry->plan->references = 1;
    pack_plan(p, entry->plan);
    PACK_NUMBER(p, entry->width);
    PACK_VECTOR(p, entry->ptx);
    pack_expect(p,
                entry->plan->kind == ENTRY_FUNCTION || entry->ptx.count == stored->targets.count);
    EACH (text, entry->ptx) {
        pack_blob(p, text);
        pack_expect(p, text->size && !((const char *)text->bytes)[text->size - 1]);
    }
    PACK_VECTOR(p, entry->launches);
    EACH (launch, entry->launches) {
        PACK_AS(p, launch->link, pack_count(p, launch->link, INT32_MAX - 1));
        PACK_AS(p, launch->entry, pack_count(p, launch->entry, stored->entries.count - 1));
    }
}

static void pack_stored(struct packing *p, void *data)
{
    struct stored *stored = data;
    if (p->out)
        fwrite(&own_head, sizeof own_head, 1, p->out);
    PACK_NUMBER(p, stored->stamp.abi);
    PACK_AS(p, stored->stamp.memory, pack_count(p, stored->stamp.memory, MEMORY_UNIFIED));
    PACK_NUMBER(p, stored->stamp.has_cuda);
    PACK_TEXT(p, stored->name);
    PACK_TEXT(p, stored->host);
    pack_expect(p, stored->name && stored->host);
    PACK_VECTOR(p, stored->targets);
    EACH (target, stored->targets) {
        PACK_TEXT(p, *target);
        pack_expect(p, *target);
    }
    PACK_VECTOR(p, stored->entries);
    EACH (entry, stored->entries)
        pack_entry(p, entry, stored);
    pack_blob(p, &stored->object);
}

bool looks_stored(const void *bytes, size_t size)
{
    return size >= strlen("\x7fRI") && memcmp(bytes, "\x7fRI", strlen("\x7fRI")) == 0;
}

void *stored_write(struct stored *stored, size_t *size)
{
    struct head *head = packing_write(pack_stored, stored, size);
    if (head)
        head->checksum = checksum_of(head + 1, *size - sizeof *head);
    return head;
}

bool stored_read(struct stored *stored, struct arena *arena, struct blob bytes,
                 const rille_location *where, rille_error **error)
{
    static const char damage[] =
        "this exported module is damaged or cut short; copy it as binary, or export it again";
    struct head head = {0};
    if (bytes.size >= sizeof head)
        memcpy(&head, bytes.bytes, sizeof head);
    if (memcmp(head.magic, own_head.magic, sizeof head.magic) != 0)
        return fail_at(error, RILLE_ERROR_REFUSED, where, damage);
    if (head.version != FORMAT_VERSION)
        return fail_at(error, RILLE_ERROR_MISMATCH, where,
                       "this module has format %llu, but this rille reads format %d; use the rille "
                       "that exported it, or export it again",
                       (unsigned long long)head.version, FORMAT_VERSION);
    const char *body = (const char *)bytes.bytes + sizeof head;
    size_t size = bytes.size - sizeof head;
    enum packing_outcome outcome = head.checksum == checksum_of(body, size)
                                       ? packing_read(pack_stored, stored, body, size, arena)
                                       : PACKING_NONSENSE;
    if (outcome == PACKING_NO_MEMORY)
        return fail_memory(error);
    return outcome == PACKING_DONE || fail_at(error, RILLE_ERROR_REFUSED, where, damage);
}
