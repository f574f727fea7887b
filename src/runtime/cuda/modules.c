/* Has the driver assemble, link and load code. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/gpu.h"

enum { JIT_LOG_SIZE = 2048, HARDEST_OPTIMIZATION = 4, JIT_OPTIONS = 4 };

struct jit {
    int options[JIT_OPTIONS];
    void *values[JIT_OPTIONS];
    char log[JIT_LOG_SIZE];
};

static void jit_begin(struct jit *jit, int level, bool has_lines)
{
    *jit = (struct jit){
        {CU_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_SIZE, CU_JIT_OPTIMIZATION, CU_JIT_LINE_TABLES},
        {jit->log, (void *)(uintptr_t)JIT_LOG_SIZE, (void *)(uintptr_t)level,
         (void *)(uintptr_t)has_lines},
        ""};
}

/* At level 0 all arguments are held in registers from the start, and spilling them takes quadratic
 * time. Level 1 has its own quadratic costs, in long code. */
static int level_for(const struct plan *plan, const struct variant *variant)
{
    enum { MANY_SLOTS = 128, PTX_BYTES_FOR_EACH = 600 };
    size_t slots = (size_t)plan->argument_slots;
    return variant->key & VARIANT_FULL
               ? HARDEST_OPTIMIZATION
               : slots > MANY_SLOTS && variant->image_size < slots * PTX_BYTES_FOR_EACH;
}

/* That of the PTX which the log's first complaint is about, or 0. */
static int line_in(const char *log)
{
    const char *words = strstr(log, ", line ");
    return words ? (int)strtol(words + strlen(", line "), NULL, 10) : 0;
}

static bool image_succeeded(struct gpu *gpu, cu_result result, const struct jit *jit,
                            const struct image *image, rille_error **error)
{
    if (result == CU_OK || result == CU_OUT_OF_MEMORY || cuda_result_poisons(result))
        return succeeded(gpu, result, "load a module", error);
    return fail_at(error, RILLE_ERROR_REFUSED,
                   &(rille_location){.file = image->name, .line = line_in(jit->log)},
                   "the CUDA driver refused this module: %s (error %d)%s%s",
                   cuda_result_text(result), result, *jit->log ? "\n" : "", jit->log);
}

/* Gives a cubin for the caller to free. `*image` moves on to the last that was tried. */
static cu_result link_images(const struct gpu *gpu, struct jit *jit, const struct image **image,
                             int count, void **copy, size_t *size)
{
    void *link = NULL, *cubin = NULL;
    cu_result result = gpu->driver.link_create(JIT_OPTIONS, jit->options, jit->values, &link);
    for (const struct image *next = *image, *end = next + count; next < end && result == CU_OK;
         next++) {
        *image = next;
        result = gpu->driver.link_add(link, next->is_cubin ? CU_LINK_CUBIN : CU_LINK_PTX,
                                      next->bytes, next->size, next->name, 0, NULL, NULL);
    }
    if (result == CU_OK)
        result = gpu->driver.link_complete(link, &cubin, size);
    if (result == CU_OK && cubin && (*copy = malloc(*size)))
        memcpy(*copy, cubin, *size);
    if (link)
        gpu->driver.link_destroy(link);
    return result == CU_OK && !*copy ? CU_OUT_OF_MEMORY : result;
}

void *cuda_link(struct device *device, const struct image *images, int count, size_t *size,
                rille_error **error)
{
    struct gpu *gpu = (struct gpu *)device;
    if (!enter(gpu, error))
        return NULL;
    struct jit jit;
    jit_begin(&jit, HARDEST_OPTIMIZATION, true);
    void *cubin = NULL;
    cu_result result = link_images(gpu, &jit, &images, count, &cubin, size);
    leave(gpu, image_succeeded(gpu, result, &jit, images, error));
    return cubin;
}

void *cuda_load_image(struct device *device, const struct image *image, rille_error **error)
{
    struct gpu *gpu = (struct gpu *)device;
    struct jit jit;
    void *module = NULL;
    jit_begin(&jit, HARDEST_OPTIMIZATION, false);
    return enter(gpu, error) &&
                   leave(gpu,
                         image_succeeded(gpu,
                                         gpu->driver.module_load(&module, image->bytes, JIT_OPTIONS,
                                                                 jit.options, jit.values),
                                         &jit, image, error))
               ? module
               : NULL;
}

/* Of the sizes that keep most threads resident, the largest. Only a tiled loop can have any. */
static cu_result choose_loop_threads(struct gpu *gpu, struct variant *variant)
{
    enum { FEWEST_THREADS = 64 };
    variant->loop_threads = LOOP_BLOCK_THREADS;
    cu_result result = CU_OK;
    for (int threads = LOOP_BLOCK_THREADS, most = 0, blocks = 0;
         variant->tiling.rows && threads >= FEWEST_THREADS && result == CU_OK; threads /= 2) {
        result = gpu->driver.occupancy(&blocks, variant->function, threads, 0);
        if (blocks * threads > most) {
            most = blocks * threads;
            variant->loop_threads = threads;
        }
    }
    return result;
}

static cu_result prepare_function(struct gpu *gpu, const struct plan *plan, struct variant *variant)
{
    const struct cuda_driver *driver = &gpu->driver;
    cu_result result = driver->module_function(&variant->function, variant->module, plan->name);
    if (result == CU_OK)
        result = driver->function_attribute(&variant->most_threads, CU_FUNCTION_MOST_THREADS,
                                            variant->function);
    if (result == CU_OK)
        result = choose_loop_threads(gpu, variant);
    if (result != CU_OK || !(plan->shared.is_dynamic || plan->shared.size > plan->shared.declared))
        return result;
    int declared = 0;
    result = driver->function_attribute(&declared, CU_FUNCTION_DECLARED_SHARED, variant->function);
    return result != CU_OK
               ? result
               : driver->set_function_attribute(variant->function, CU_FUNCTION_MOST_DYNAMIC_SHARED,
                                                gpu->device.most_shared - declared);
}

/* The inline PTX that the log's first complaint is about, or NULL. */
static const rille_location *find_culprit(const struct plan *plan, const char *ptx, const char *log)
{
    const char *end = ptx, *mark = NULL;
    for (int line = line_in(log); line > 0 && *end; line--)
        end = strchrnul(end + 1, '\n');
    for (const char *next = ptx; (next = strstr(next, PTX_SITE_MARK)) && next < end;)
        mark = next += strlen(PTX_SITE_MARK);
    unsigned long site = mark ? strtoul(mark, NULL, 10) : ULONG_MAX;
    return site < (unsigned long)plan->sites.count ? plan->sites.items[site].where : NULL;
}

static bool variant_succeeded(cu_result result, const struct jit *jit, const struct plan *plan,
                              const struct variant *variant, rille_error **error)
{
    const rille_location *culprit =
        result == CU_OK ? NULL : find_culprit(plan, variant->image, jit->log);
    if (culprit)
        return fail_at(error, RILLE_ERROR_REFUSED, culprit, "the CUDA driver refused this PTX:\n%s",
                       jit->log);
    if (result != CU_OK && *jit->log)
        return fail(error, RILLE_ERROR_DEVICE, "the CUDA driver refused a kernel: %s\n%s",
                    cuda_result_text(result), jit->log);
    return succeeded((struct gpu *)variant->device, result, "load a kernel", error);
}

/* Every check has an exchange, and every reduction an increment. */
static bool has_atomic_update(const char *ptx)
{
    static const char *const updates[] = {".add.", ".min.", ".max.", ".and.", ".or.", ".xor."};
    for (const char *at = ptx; (at = strstr(at, "\tatom.")); at++)
        for (int i = 0; i < COUNT_OF(updates); i++)
            if (memmem(at, strcspn(at, " "), updates[i], strlen(updates[i])))
                return true;
    return false;
}

/* The driver assembles PTX as it loads it for one thread at a time, and its linker for many. But
 * what that makes is relocatable, which slows a tiled product in shared memory by half, and has
 * each atomic update wait for an old value that nothing uses. */
bool cuda_assemble(const struct plan *plan, struct variant *variant, rille_error **error)
{
    struct gpu *gpu = (struct gpu *)variant->device;
    if (variant->key & VARIANT_FULL &&
        (plan->shared.size || plan->shared.is_dynamic || has_atomic_update(variant->image)))
        return true;
    if (!enter(gpu, error))
        return false;
    struct jit jit;
    jit_begin(&jit, level_for(plan, variant), variant->has_lines);
    const struct image *image =
        &(struct image){plan->name, variant->image, variant->image_size, false};
    void *cubin = NULL;
    cu_result result = link_images(gpu, &jit, &image, 1, &cubin, &variant->image_size);
    bool is_made = variant_succeeded(result, &jit, plan, variant, error);
    free(variant->image);
    variant->image = cubin;
    return leave(gpu, is_made);
}

static bool load_variant(struct gpu *gpu, const struct plan *plan, struct variant *variant,
                         rille_error **error)
{
    struct jit jit;
    jit_begin(&jit, level_for(plan, variant), variant->has_lines);
    cu_result result = gpu->driver.module_load(&variant->module, variant->image, JIT_OPTIONS,
                                               jit.options, jit.values);
    bool is_loaded = variant_succeeded(result, &jit, plan, variant, error);
    free(variant->image);
    variant->image = NULL;
    return is_loaded;
}

bool cuda_load(struct device *device, const struct plan *plan, struct variant *variant,
               rille_error **error)
{
    struct gpu *gpu = (struct gpu *)device;
    if (!enter(gpu, error))
        return false;
    if (!plan->is_assembled && !load_variant(gpu, plan, variant, error))
        return leave(gpu, false);
    cu_result result = prepare_function(gpu, plan, variant);
    if (result != CU_OK && !plan->is_assembled)
        gpu->driver.module_unload(variant->module);
    return leave(gpu, succeeded(gpu, result, "load a kernel", error));
}

void cuda_unload(struct device *device, void *module)
{
    struct gpu *gpu = (struct gpu *)device;
    if (enter(gpu, NULL))
        leave(gpu, gpu->driver.module_unload(module) == CU_OK);
}
