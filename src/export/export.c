/* Gathers and compiles what is to be exported. */
#include "export/export.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/files.h"
#include "base/types.h"
#include "config/targets.h"
#include "jit/generate.h"

struct order {
    struct export export;
    const rille_export_item *items;
    int count;
    rille_export_options options;
    const char *path;
    bool succeeded;
};

struct blob export_keep(struct export *export, void *bytes, size_t size)
{
    if (!bytes) {
        fail_memory(export->error);
        return (struct blob){0};
    }
    arena_adopt(export->arena, bytes, free);
    return (struct blob){bytes, size};
}

static bool is_identifier(const char *name)
{
    const char *c = name;
    while (*c == '_' || (isascii(*c) && isalnum(*c)))
        c++;
    return *name && !*c && !isdigit((unsigned char)*name);
}

static bool choose_form(struct order *order)
{
    static const char *const endings[FORMS] = {".rille", ".o", ".so", ".h"};
    struct export *export = &order->export;
    const char *file = basename(order->path), *ending = strrchr(file, '.');
    while (ending && export->form < FORMS && strcmp(ending, endings[export->form]) != 0)
        export->form++;
    if (!ending || export->form == FORMS)
        return fail(export->error, RILLE_ERROR_ARGUMENT,
                    "the name of an export ends in .rille, .o, .so or .h, and '%s' does not",
                    order->path);
    char *name = arena_format(export->arena, "%s%.*s",
                              isdigit((unsigned char)*file) || file == ending ? "_" : "",
                              (int)(ending - file), file);
    for (char *c = name; *c; c++)
        if (!isascii(*c) || !isalnum(*c))
            *c = '_';
    export->stored.name = order->options.name ? order->options.name : name;
    return is_identifier(export->stored.name) ||
           fail(export->error, RILLE_ERROR_ARGUMENT,
                "the name of an export must be one that C allows, not '%s'", export->stored.name);
}

static int by_age(const void *a, const void *b)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    return strverscmp(first, second);
}

static bool choose_targets(struct order *order)
{
    struct export *export = &order->export;
    struct stored *stored = &export->stored;
    char *rest = arena_string(export->arena, order->options.targets);
    for (const char *name; (name = strsep(&rest, ", "));) {
        struct target gpu;
        if (host_machine_named(name) && stored->host)
            return fail(export->error, RILLE_ERROR_ARGUMENT,
                        "an export is for one host, not for both %s and %s", stored->host, name);
        if (host_machine_named(name))
            stored->host = name;
        else if (*name && !context_gpu_target(export->context, name, &gpu, export->error))
            return false;
        else if (*name)
            *APPEND(export->arena, stored->targets) = name;
    }
    stored->host = stored->host ? stored->host : host_machines[0].name;
    if (!stored->targets.count && stored->stamp.has_cuda)
        *APPEND(export->arena, stored->targets) = "sm_75";
    if (stored->targets.count)
        qsort((void *)stored->targets.items, (size_t)stored->targets.count, sizeof(char *), by_age);
    export->host = host_target;
    strncpy(export->host.name, stored->host, sizeof export->host.name - 1);
    return export->form != FORM_MODULE || strcmp(stored->host, host_machines[0].name) == 0 ||
           fail(export->error, RILLE_ERROR_ARGUMENT,
                "a module file is for %s; for %s, export an object or a shared library",
                host_machines[0].name, stored->host);
}

static bool refuse(const struct export *export, const struct plan *plan, const char *why)
{
    return fail_at(export->error, RILLE_ERROR_REFUSED, plan->where,
                   "this cannot be exported, because it %s", why);
}

static bool can_export(const struct export *export, const rille_kernel *kernel)
{
    const struct plan *plan = kernel->plan;
    if (kernel->context != export->context)
        return fail(export->error, RILLE_ERROR_MISMATCH, "'%s' is of another context", plan->name);
    if (!kernel->module)
        return refuse(export, plan, "came already compiled; export it from its source");
    if (plan->has_addresses)
        return refuse(export, plan,
                      "has an address of this process in it, as a call of another compiler's host "
                      "function does; call C by name, with an extern");
    EACH (import, plan->imports)
        if (import->slot >= 0)
            return refuse(export, plan, "uses a module's variables; pass them as arguments");
    EACH (link, plan->links)
        if (link->kind == LINK_TYPE)
            return refuse(export, plan,
                          "passes a struct or an array to C by value; pass a pointer");
    if (plan->signature && plan->parameters.count != plan->signature->field_count)
        return refuse(export, plan, "has more than 4 KB of parameters; pass pointers");
    return true;
}

static int add_entry(struct export *export, const char *name, rille_kernel *kernel)
{
    *APPEND(export->arena, export->stored.entries) =
        (struct stored_entry){.name = name, .plan = kernel->plan};
    APPEND(export->arena, export->sources)->kernel = kernel;
    return export->sources.count - 1;
}

static bool has_address(const rille_type *type, const rille_datum *slots, size_t offset)
{
    for (int i = 0; type->kind == RILLE_STRUCT && i < type->field_count; i++)
        if (has_address(type->fields[i].type, slots, offset + type->fields[i].offset))
            return true;
    return is_address(type) && slots[offset / SLOT_BYTES].pointer;
}

static bool take_captures(struct export *export, struct source *source, const rille_datum *captures)
{
    const struct plan *plan = source->kernel->plan;
    source->captures = NEW_ARRAY(export->arena, rille_datum, slot_count(plan));
    EACH (argument, plan->arguments) {
        const rille_type *type = argument->type;
        if (!captures)
            return refuse(export, plan, "has captures, and none were given");
        rille_datum *slots = &source->captures[argument->slot];
        memcpy(slots, has_fields(type) ? captures->pointer : (const void *)captures,
               type->rank ? 0 : type->size);
        if (type->rank || has_address(type, slots, 0))
            return refuse(
                export, plan,
                arena_format(
                    export->arena,
                    "captures '%s', which is in this process's memory; make that a parameter%s",
                    argument->name, type->kind == RILLE_FUNCTION ? ", or an extern" : ""));
        captures++;
    }
    return true;
}

static bool add_item(struct export *export, const rille_export_item *item)
{
    if (!item->name || !item->kernel == !item->func)
        return fail(export->error, RILLE_ERROR_ARGUMENT,
                    "each thing to export has a name, and is a kernel or a host function");
    bool is_taken = strcmp(item->name, "open") == 0 || strcmp(item->name, "rille") == 0;
    EACH (entry, export->stored.entries)
        is_taken |= entry->name && strcmp(entry->name, item->name) == 0;
    if (is_taken || !is_identifier(item->name))
        return fail(export->error, RILLE_ERROR_ARGUMENT, "nothing can be exported as '%s': %s",
                    item->name, is_taken ? "that name is taken" : "C does not allow that name");
    rille_kernel *kernel = item->kernel ? item->kernel : func_code(item->func);
    int number = add_entry(export, item->name, kernel);
    if (!can_export(export, kernel) ||
        (item->func && !take_captures(export, &export->sources.items[number], item->captures)))
        return false;
    EACH (link, kernel->plan->links) {
        if (link->kind != LINK_KERNEL)
            continue;
        if (!can_export(export, link->address))
            return false;
        int launched = add_entry(export, NULL, (rille_kernel *)link->address);
        *APPEND(export->arena, export->stored.entries.items[number].launches) =
            (struct stored_launch){(int)(link - kernel->plan->links.items), launched};
    }
    return true;
}

static struct blob compile_for(struct export *export, rille_kernel *kernel,
                               const struct target *target, int *width, rille_error **error)
{
    struct variant variant = {.key = GENERAL_KEY};
    pthread_mutex_lock(&kernel->plan->ir_lock);
    bool is_made = generate_image(kernel, target, &variant, error);
    pthread_mutex_unlock(&kernel->plan->ir_lock);
    *width = variant.width;
    return is_made ? export_keep(export, variant.image, variant.image_size) : (struct blob){0};
}

static bool compile_entry(struct export *export, struct stored_entry *entry, struct source *source)
{
    for (int i = 0; entry->plan->kind != ENTRY_FUNCTION && i < export->stored.targets.count; i++) {
        struct target gpu;
        target_named(export->stored.targets.items[i], &gpu, NULL);
        struct blob ptx = compile_for(export, source->kernel, &gpu, &entry->width, export->error);
        if (!ptx.size)
            return false;
        *APPEND(export->arena, entry->ptx) = ptx;
    }
    rille_error *error = NULL;
    source->bitcode = compile_for(export, source->kernel, &export->host, &entry->width, &error);
    /* A kernel that only a GPU can run is still of use there. */
    if (error && !(error->kind == RILLE_ERROR_REFUSED && entry->ptx.count))
        return error_pass(export->error, error);
    rille_error_free(error);
    return true;
}

static struct blob pack(struct export *export)
{
    size_t size = 0;
    void *bytes = stored_write(&export->stored, &size);
    return export_keep(export, bytes, size);
}

static struct blob make_file(struct export *export)
{
    if (export->form == FORM_HEADER)
        return export_header(export);
    for (int i = 0; i < export->sources.count; i++)
        if (!compile_entry(export, &export->stored.entries.items[i], &export->sources.items[i]))
            return (struct blob){0};
    if (export->form == FORM_MODULE) {
        export->stored.object = export_object(export, (struct blob){0});
        return export->stored.object.size ? pack(export) : export->stored.object;
    }
    struct blob bytes = pack(export);
    bytes = bytes.size ? export_object(export, bytes) : bytes;
    return bytes.size && export->form == FORM_SHARED ? export_shared(export, bytes) : bytes;
}

static void fill_order(struct arena *arena, void *data)
{
    struct order *order = data;
    struct export *export = &order->export;
    export->arena = arena;
    if (!choose_form(order) || !choose_targets(order))
        return;
    for (int i = 0; i < order->count; i++)
        if (!add_item(export, &order->items[i]))
            return;
    struct blob file = make_file(export);
    order->succeeded =
        file.size && (file_save(order->path, export->form == FORM_SHARED ? 0777 : 0666,
                                &(struct iovec){(void *)file.bytes, file.size}, 1) ||
                      fail(export->error, RILLE_ERROR_ARGUMENT, "cannot write %s: %s", order->path,
                           strerror(errno)));
}

bool rille_export(rille_context *context, const rille_export_item *items, int count,
                  const rille_export_options *options, const char *path, rille_error **error)
{
    if (!context || !items || count < 1 || !path)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "an export needs a path, and at least one kernel or host function");
    struct order order = {.export = {.context = context,
                                     .stored.stamp = stamp_of(&context->runtime, &context->options),
                                     .error = error},
                          .items = items,
                          .count = count,
                          .options = options ? *options : (rille_export_options){0},
                          .path = path};
    return with_arena(fill_order, &order, error) && order.succeeded;
}
