#include "jit/exported.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/types.h"
#include "config/targets.h"
#include "jit/bindings.h"
#include "jit/kernel.h"
#include "jit/module.h"
#include "runtime/loader.h"
#include "runtime/thread.h"
#include "runtime/trace.h"

#if defined(__x86_64__)
#define OWN_MACHINE "x86_64"
#define HAS_PROCESSOR (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#elif defined(__aarch64__)
#define OWN_MACHINE "aarch64"
#define HAS_PROCESSOR true
#else
#define OWN_MACHINE "ppc64le"
#define HAS_PROCESSOR true
#endif

enum { LIST_SIZE = 256 };

struct exported {
    struct stored stored;
    const struct part *parts;
    struct loaded_object object;
    rille_kernel **kernels;    /* for each entry */
    struct bindings no_arrays; /* for calls through pointers */
};

static const char *name_of(const rille_module *module)
{
    return module->symbols.where.file;
}

static void add_to_list(char list[LIST_SIZE], const char *name)
{
    size_t used = strlen(list);
    snprintf(list + used, LIST_SIZE - used, "%s%s", used ? ", " : "", name);
}

/* The position of the newest target that the GPU runs, or -1. They are in order. */
static int choose_target(const rille_module *module, const struct device *gpu, rille_error **error)
{
    const struct stored *stored = &module->exported->stored;
    for (int i = stored->targets.count - 1; i >= 0; i--)
        if (gpu_runs_target(gpu->capability, gpu->driver_version, stored->targets.items[i]))
            return i;
    char list[LIST_SIZE] = "";
    EACH (target, stored->targets)
        add_to_list(list, *target);
    fail(error, RILLE_ERROR_MISMATCH,
         "%s was compiled for %s, but this GPU and its driver take %s; export it again with that "
         "target, or switch the GPU off",
         name_of(module), list, gpu->target.name);
    return -1;
}

static bool give_variant(void *data, const struct target *target, struct variant *variant,
                         rille_error **error)
{
    const struct plan *plan = ((rille_kernel *)data)->plan;
    const rille_module *module = plan->imports.items[0].module;
    const struct exported *exported = module->exported;
    int number = 0;
    while (exported->stored.entries.items[number].plan != plan)
        number++;
    const struct stored_entry *entry = &exported->stored.entries.items[number];
    if (variant->device->traces)
        trace(plan->embedder, "load", target->device, plan, "exported in %s", name_of(module));
    if (target->device == RILLE_DEVICE_CPU) {
        variant->width = entry->width;
        variant->run = (task_function *)exported->parts[number].run;
        variant->fold = (task_function *)exported->parts[number].second;
        return variant->run || fail_at(error, RILLE_ERROR_NO_GPU, plan->where,
                                       "this kernel has what only a GPU can run");
    }
    int chosen = choose_target(module, variant->device, error);
    struct target own;
    if (chosen < 0 || !target_named(exported->stored.targets.items[chosen], &own, error))
        return false;
    variant->width = gpu_group_width(plan);
    variant->waits_in_kernel = own.waits_in_kernel;
    variant->image = strdup(entry->ptx.items[chosen].bytes);
    return variant->image || fail_memory(error);
}

static void discard_variant(struct variant *variant)
{
    free(variant->image);
    free(variant);
}

static bool fits_here(rille_module *module, rille_error **error)
{
    const struct stored *stored = &module->exported->stored;
    rille_context *context = module->context;
    if (!stamp_fits(&stored->stamp, name_of(module), &context->runtime, &context->options, error))
        return false;
    if (strcmp(stored->host, OWN_MACHINE) != 0)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "%s was compiled for %s, but this machine is %s; export it again with that "
                    "target",
                    name_of(module), stored->host, OWN_MACHINE);
    if (!HAS_PROCESSOR)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "%s was compiled for x86-64-v3, but this processor lacks AVX2 or FMA; run its "
                    "source here instead",
                    name_of(module));
    bool has_kernels = false;
    EACH (entry, stored->entries)
        has_kernels |= entry->plan->kind != ENTRY_FUNCTION;
    return !has_kernels || !rille_gate_ask(context).enabled ||
           choose_target(module, context->gpu, error) >= 0;
}

static bool add_symbol(rille_module *module, const struct stored_entry *entry, rille_error **error)
{
    const struct plan *plan = entry->plan;
    const rille_type *parameters[MOST_SLOTS], **next = parameters;
    EACH (argument, plan->arguments)
        *next++ = argument->type;
    rille_symbol *symbol = APPEND(&module->symbols.arena, module->symbols.list);
    if (symbol)
        *symbol = (rille_symbol){entry->name, plan->kind != ENTRY_FUNCTION,
                                 plan->signature
                                     ? plan->signature
                                     : rille_function_type(plan->result, parameters,
                                                           plan->arguments.count, false, NULL)};
    return symbol || fail_memory(error);
}

static bool make_kernels(rille_module *module, rille_error **error)
{
    struct exported *exported = module->exported;
    const struct stored *stored = &exported->stored;
    exported->kernels = NEW_ARRAY(&module->symbols.arena, rille_kernel *, stored->entries.count);
    if (!exported->kernels)
        return fail_memory(error);
    for (int i = 0; i < stored->entries.count; i++) {
        struct plan *plan = stored->entries.items[i].plan;
        struct import *import = APPEND(&plan->arena, plan->imports);
        if (!import)
            return fail_memory(error);
        *import = (struct import){module, module_release, -1};
        module->references++;
        plan->references++;
        plan->embedder = &module->context->embedder;
        plan->stamp = &stored->stamp;
        plan->compile = give_variant;
        plan->discard = discard_variant;
        if (!(exported->kernels[i] = kernel_for_plan(module->context, plan, error)) ||
            (stored->entries.items[i].name &&
             !add_symbol(module, &stored->entries.items[i], error)))
            return false;
    }
    return true;
}

/* An object's tables are the process's, so one module at a time has them. */
static bool fill_links(rille_module *module, rille_error **error)
{
    struct exported *exported = module->exported;
    for (int i = 0; i < exported->stored.entries.count; i++) {
        const struct stored_entry *entry = &exported->stored.entries.items[i];
        const void **links = exported->parts[i].links, *nobody = NULL;
        if (!links)
            continue;
        if (!__atomic_compare_exchange_n(&links[LINK_PLAN], &nobody, entry->plan, false,
                                         __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
            return fail(error, RILLE_ERROR_MISMATCH,
                        "%s has host functions and is already open; share that module, or free it",
                        name_of(module));
        entry->plan->captures = (rille_datum *)links[LINK_CAPTURES];
        entry->plan->captures[entry->plan->argument_slots + SLOT_WORKSPACE].pointer =
            &exported->no_arrays;
        EACH (launch, entry->launches)
            links[launch->link] = exported->kernels[launch->entry];
    }
    return true;
}

static bool has_own_links(const struct loaded_object *object, const void **links,
                          const struct stored_entry *entry)
{
    if (!links)
        return entry->plan->kind != ENTRY_FUNCTION;
    EACH (launch, entry->launches)
        if (launch->link <= LINK_CAPTURES ||
            !object_holds(object, (const void *)links, (size_t)launch->link + 1, true))
            return false;
    return object_holds(object, (const void *)links, LINK_CAPTURES + 1, true) &&
           object_holds(object, links[LINK_CAPTURES], (size_t)slot_count(entry->plan), true);
}

static const struct part *load_parts(rille_module *module, rille_error **error)
{
    const struct stored *stored = &module->exported->stored;
    struct loaded_object *object = &module->exported->object;
    const struct part *parts = object_load(object, stored->object.bytes, stored->object.size,
                                           PARTS_NAME, module->context, name_of(module), error);
    if (!parts)
        return NULL;
    bool is_sound = object_holds(
        object, parts, (size_t)stored->entries.count * sizeof *parts / sizeof(void *), false);
    for (int i = 0; is_sound && i < stored->entries.count; i++)
        is_sound = has_own_links(object, parts[i].links, &stored->entries.items[i]);
    if (!is_sound)
        fail(error, RILLE_ERROR_REFUSED, "the host code of %s is damaged", name_of(module));
    return is_sound ? parts : NULL;
}

bool exported_open(rille_module *module, struct blob bytes, const struct part *parts,
                   rille_error **error)
{
    struct exported *exported = module->exported = NEW(&module->symbols.arena, struct exported);
    if (!exported)
        return fail_memory(error);
    const struct stored *stored = &exported->stored;
    exported->no_arrays.context = module->context;
    if (!stored_read(&exported->stored, &module->symbols.arena, bytes, &module->symbols.where,
                     error))
        return false;
    if (parts)
        module->symbols.where.file = stored->name;
    else if (!stored->object.size)
        return fail(error, RILLE_ERROR_REFUSED, "%s is only a part of an object", name_of(module));
    return fits_here(module, error) &&
           (exported->parts = parts ? parts : load_parts(module, error)) &&
           make_kernels(module, error) && fill_links(module, error);
}

void exported_close(rille_module *module)
{
    struct exported *exported = module->exported;
    for (int i = 0; i < exported->stored.entries.count; i++) {
        struct plan *plan = exported->stored.entries.items[i].plan;
        if (plan && plan->captures)
            __atomic_store_n(&exported->parts[i].links[LINK_PLAN], NULL, __ATOMIC_RELEASE);
        rille_kernel_free(exported->kernels ? exported->kernels[i] : NULL);
        plan_release(plan);
    }
}

void exported_free(rille_module *module)
{
    object_unload(&module->exported->object);
}

/* Its position, or -1. */
static int find_entry(const rille_module *module, const char *name, bool is_kernel,
                      rille_error **error)
{
    const struct stored *stored = &module->exported->stored;
    EACH (entry, stored->entries)
        if (entry->name && strcmp(entry->name, name) == 0 &&
            is_kernel == (entry->plan->kind != ENTRY_FUNCTION))
            return (int)(entry - stored->entries.items);
    char list[LIST_SIZE] = "";
    EACH (symbol, module->symbols.list)
        if (symbol->is_kernel == is_kernel)
            add_to_list(list, symbol->name);
    fail(error, RILLE_ERROR_ARGUMENT, "%s has no %s '%s'; it has %s", name_of(module),
         is_kernel ? "kernel" : "function", name, *list ? list : "none");
    return -1;
}

static bool keeps_type(const rille_module *module, const char *name, const rille_type *type,
                       rille_error **error)
{
    EACH (symbol, module->symbols.list)
        if (type && symbol->type && type != symbol->type && strcmp(symbol->name, name) == 0)
            return fail(error, RILLE_ERROR_ARGUMENT, "'%s' was exported as %s, not %s", name,
                        symbol->type->name, type->name);
    return true;
}

rille_kernel *exported_kernel(rille_module *module, const char *name, const rille_type *type,
                              int setting_count, rille_error **error)
{
    int number = find_entry(module, name, true, error);
    if (number < 0 || !keeps_type(module, name, type, error))
        return NULL;
    if (!setting_count)
        return rille_kernel_retain(module->exported->kernels[number]);
    fail(error, RILLE_ERROR_ARGUMENT, "'%s' is already compiled, so it takes no options", name);
    return NULL;
}

const rille_type *exported_func_type(const rille_module *module, const char *name,
                                     const rille_type *type, rille_error **error)
{
    int number = find_entry(module, name, false, error);
    return number >= 0 && keeps_type(module, name, type, error)
               ? module->exported->kernels[number]->plan->signature
               : NULL;
}

void *exported_func(rille_module *module, const char *name, rille_error **error)
{
    int number = find_entry(module, name, false, error);
    if (number < 0)
        return NULL;
    if (!passes_aggregates(module->exported->kernels[number]->plan->signature))
        return module->exported->parts[number].run;
    fail(error, RILLE_ERROR_ARGUMENT,
         "'%s' passes arrays or structs, so it has no plain pointer; use rille_module_call", name);
    return NULL;
}

bool rille_module_call(rille_module *module, const char *name, const rille_datum *arguments,
                       void *result, rille_error **error)
{
    if (!module->exported)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "%s was not exported by rille; call what rille_module_func gives",
                    name_of(module));
    int number = find_entry(module, name, false, error);
    rille_context *context = module->context;
    const struct exported *exported = module->exported;
    if (number < 0 || !stamp_fits(&exported->stored.stamp, name_of(module), &context->runtime,
                                  &context->options, error))
        return false;
    struct plan *plan = exported->kernels[number]->plan;
    const struct part *part = &exported->parts[number];
    struct rille_buffer *buffers[MOST_PARAMETERS];
    struct bindings bindings = {.context = context, .buffers = buffers};
    rille_datum slots[MOST_SLOTS], *own = &plan->captures[plan->argument_slots + SLOT_WORKSPACE];
    void *parameters[MOST_PARAMETERS], **next = parameters;
    EACH (parameter, plan->parameters)
        *next++ = &slots[parameter->slot];
    bool succeeded = bindings_make(
        &bindings, &(struct plan){.kind = ENTRY_FUNCTION, .arguments = plan->parameters},
        exported->stored.entries.items[number].launches.count, arguments, slots, error);
    if (succeeded) {
        rille_datum outer = *own;
        own->pointer = &bindings;
        rille_error *earlier = rille_take_fault();
        ((rille_handler *)(part->second ? part->second : part->run))(NULL, parameters, result);
        succeeded = thread_end_call(earlier, error);
        *own = outer;
    }
    bindings_release(&bindings);
    return succeeded;
}
