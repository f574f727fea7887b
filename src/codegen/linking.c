/* Loads a variant's host object. Every loaded symbol needs a name of its own, and an object from
 * the cache may be loaded any number of times; so its names end in a blank, for a serial number. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "codegen/compiler.h"
#include "codegen/host_code.h"

#define BLANK "zQ7_kX2_j"

enum { NAME_SIZE = 192 };
enum { ENTRY, SECOND, LINKS };

const char *const entry_suffixes[ENTRY_SYMBOLS] = {"", SECOND_SUFFIX, LINKS_SUFFIX};

void leave_names_open(LLVMModuleRef module, const char *entry)
{
    for (int i = 0; i < ENTRY_SYMBOLS; i++) {
        char name[NAME_SIZE];
        size_t length = (size_t)snprintf(name, sizeof name, "%s%s", entry, entry_suffixes[i]);
        LLVMValueRef global =
            (i == LINKS ? LLVMGetNamedGlobal : LLVMGetNamedFunction)(module, name);
        length += (size_t)snprintf(name + length, sizeof name - length, "." BLANK);
        if (global)
            LLVMSetValueName2(global, name, length);
    }
}

/* Gives the symbol's name, or "" if the object has no such symbol. */
static void fill_blank(const struct plan *plan, struct variant *variant, int symbol,
                       uint64_t serial, char name[NAME_SIZE])
{
    int stem = snprintf(name, NAME_SIZE, "%s%s." BLANK, plan->name, entry_suffixes[symbol]) -
               (int)strlen(BLANK);
    char blank[NAME_SIZE], *place = variant->image, *end = place + variant->image_size;
    size_t size = strlen(name) + 1;
    memcpy(blank, name, size);
    snprintf(name + stem, sizeof BLANK, "%09" PRIx64, serial & 0xfffffffff);
    bool is_there = false;
    for (; (place = memmem(place, (size_t)(end - place), blank, size)); is_there = true)
        memcpy(place, name, size);
    if (!is_there)
        *name = '\0';
}

bool variant_link(struct compiler *compiler, const struct plan *plan, struct variant *variant,
                  rille_error **error)
{
    char names[ENTRY_SYMBOLS][NAME_SIZE];
    uint64_t serial = ++compiler->objects;
    for (int i = 0; i < ENTRY_SYMBOLS; i++)
        fill_blank(plan, variant, i, serial, names[i]);
    struct linker *linker = compiler_linker(compiler, error);
    if (!linker)
        return false;
    variant->code = host_code_new(
        linker, LLVMCreateMemoryBufferWithMemoryRangeCopy(variant->image, variant->image_size, ""),
        names[ENTRY], variant->has_lines, &variant->entry, error);
    free(variant->image);
    variant->image = NULL;
    void *found[ENTRY_SYMBOLS] = {variant->entry};
    for (int i = SECOND; i < ENTRY_SYMBOLS; i++)
        if (!variant->code ||
            (*names[i] && !(found[i] = host_code_find(variant->code, names[i], error))))
            return false;
    variant->run = (task_function *)found[ENTRY];
    variant->fold = (task_function *)found[SECOND];
    for (int i = 0; found[LINKS] && i < plan->links.count; i++)
        ((const void **)found[LINKS])[i] =
            i == LINK_CAPTURES ? plan->captures : plan->links.items[i].address;
    return true;
}
