#include "jit/generate.h"

#include <link.h>
#include <string.h>

#include "base/packing.h"
#include "codegen/compiler.h"
#include "config/stamp.h"
#include "jit/cache.h"
#include "jit/stages.h"
#include "runtime/profile.h"
#include "runtime/trace.h"

/* The linker's name for this library's own ELF header. */
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

/* Its notes hold a hash of all of it, LLVM included. */
static struct hash hash_library(void)
{
    struct hash hash = {0};
    const char *start = (const char *)&own_header;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(start + own_header.e_phoff);
    for (int i = 0; i < own_header.e_phnum; i++)
        if (segments[i].p_type == PT_NOTE)
            hash = hash_more(hash, start + segments[i].p_vaddr, segments[i].p_memsz);
    return hash;
}

struct request {
    const rille_kernel *kernel;
    const struct target *target;
    const struct variant *variant;
};

static void pack_request(struct packing *p, void *data)
{
    const struct request *request = data;
    const struct variant *variant = request->variant;
    const rille_context *context = request->kernel->context;
    struct plan *plan = request->kernel->plan;
    struct stamp stamp = stamp_of(&context->runtime, &context->options);
    const struct device *gpu =
        request->target->device == RILLE_DEVICE_CUDA ? variant->device : NULL;
    const int numbers[] = {stamp.memory,
                           stamp.has_cuda,
                           (int)variant->key,
                           variant->has_lines,
                           plan->commutes,
                           variant->block[0],
                           variant->block[1],
                           variant->block[2],
                           gpu ? gpu->capability : 0,
                           gpu ? gpu->driver_version : 0};
    for (int i = 0; i < COUNT_OF(numbers); i++)
        pack_number(p, numbers[i]);
    pack_text(p, request->target->name);
    pack_plan(p, plan);
    pack_number(p, variant->folded_count);
    for (int i = 0; i < variant->folded_count; i++) {
        pack_number(p, variant->folded[i].slot);
        pack_number(p, (int64_t)variant->folded[i].mask);
        pack_number(p, (int64_t)variant->folded[i].value);
    }
    /* Which checks can be settled depends on the first launch. */
    EACH (access, plan->summary.accesses)
        pack_number(p, access->block);
}

/* False if the variant is not to be cached. */
static bool find_key(struct request request, struct hash *key)
{
    const rille_kernel *kernel = request.kernel;
    if (kernel->context->options.values[OPTION_CACHE] == CACHE_OFF || kernel->plan->has_addresses ||
        kernel->module->is_ruined)
        return false;
    size_t size;
    void *bytes = packing_write(pack_request, &request, &size);
    if (!bytes)
        return false;
    *key = hash_compile(hash_more(hash_library(), bytes, size), kernel->module, request.target);
    free(bytes);
    return true;
}

bool generate_image(rille_kernel *kernel, const struct target *target, struct variant *variant,
                    rille_error **error)
{
    rille_context *context = kernel->context;
    double start = seconds_now();
    context->compiles++;
    bool is_made = compile_variant(context->compiler, kernel->module, target, variant, error) &&
                   (target->device == RILLE_DEVICE_CPU || !variant->device ||
                    cuda_assemble(kernel->plan, variant, error));
    double duration = seconds_now() - start;
    if (is_made && context->options.values[OPTION_PROFILE] == PROFILE_ON)
        profile_compile(kernel->plan, start, duration);
    if (is_made && context->options.values[OPTION_TRACE] == TRACE_ON)
        trace(&context->embedder, "compile", target->device, kernel->plan, "%s for %s, in %.1f ms",
              variant->key & VARIANT_FULL ? "in full" : "quickly", target->name, 1e3 * duration);
    return is_made;
}

bool generate_for_launch(void *data, const struct target *target, struct variant *variant,
                         rille_error **error)
{
    rille_kernel *kernel = data;
    rille_context *context = kernel->context;
    const struct options *options = &context->options;
    variant->has_lines =
        options->values[OPTION_PERF] == PERF_ON ||
        (options->values[OPTION_PROFILE] == PROFILE_ON && target->device == RILLE_DEVICE_CUDA);
    if (target->device == RILLE_DEVICE_CPU && !kernel_verify(kernel, error))
        return false;
    struct hash key;
    pthread_mutex_lock(&kernel->plan->ir_lock);
    bool is_cached = find_key((struct request){kernel, target, variant}, &key);
    bool is_found = is_cached && cache_read(options, key, variant);
    context->disk_hits += is_found;
    bool is_made = is_found || generate_image(kernel, target, variant, error);
    pthread_mutex_unlock(&kernel->plan->ir_lock);
    if (!is_made)
        return false;
    if (!is_found && is_cached)
        cache_write(options, key, variant);
    if (options->values[OPTION_TRACE] == TRACE_ON)
        trace(&context->embedder, "load", target->device, kernel->plan, "%zu bytes%s",
              variant->image_size, is_found ? " from the disk cache" : "");
    return target->device == RILLE_DEVICE_CUDA ||
           variant_link(context->compiler, kernel->plan, variant, error);
}
