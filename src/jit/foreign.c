/* Reading and linking other compilers' modules, and their variables. */
#include <elf.h>
#include <string.h>

#include "base/error.h"
#include "jit/module.h"
#include "runtime/array.h"

static bool add_image(rille_module *module, struct image image, rille_error **error)
{
    struct arena *arena = &module->symbols.arena;
    struct image *kept = APPEND(arena, module->images);
    if (!kept || !(image.name = arena_string(arena, image.name)) ||
        !(image.bytes = arena_copy(arena, image.bytes, image.size)))
        return fail_memory(error);
    *kept = image;
    const char *whole = module->symbols.where.file;
    module->symbols.where.file = image.name;
    bool is_read = image.is_cubin ? read_cubin(&module->symbols, image.bytes, image.size, error)
                                  : read_ptx(&module->symbols, image.bytes, error);
    module->symbols.where.file = whole;
    return is_read;
}

bool foreign_read(rille_module *module, const char *bytes, size_t size, rille_error **error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf", fat_binary[] = "\x50\xed\x55\xba";
    const rille_location *where = &module->symbols.where;
    if (strncmp(bytes, byte_order_mark, strlen(byte_order_mark)) == 0) {
        bytes += strlen(byte_order_mark);
        size -= strlen(byte_order_mark);
    }
    if (!size)
        return fail_at(error, RILLE_ERROR_REFUSED, where, "this module is empty");
    if (strncmp(bytes, fat_binary, strlen(fat_binary)) == 0)
        return fail_at(error, RILLE_ERROR_REFUSED, where,
                       "this is a fat binary; have nvcc make PTX or a cubin instead");
    if (strncmp(bytes, ELFMAG, SELFMAG) == 0)
        return add_image(module, (struct image){where->file, bytes, size, true}, error);
    if (looks_like_ptx(bytes))
        return add_image(module, (struct image){where->file, bytes, strlen(bytes) + 1, false},
                         error);
    return library_read(&module->library, bytes, size, error);
}

static bool add_as_images(rille_module *whole, rille_module *part, rille_error **error)
{
    EACH (image, part->images)
        if (!add_image(whole, *image, error))
            return false;
    if (part->images.count)
        return true;
    char *text = rille_module_ptx(part, NULL, error);
    bool is_added =
        text &&
        add_image(whole, (struct image){part->symbols.where.file, text, strlen(text) + 1, false},
                  error);
    free(text);
    return is_added;
}

static bool link_into(rille_module *whole, rille_module *const *parts, int count,
                      rille_error **error)
{
    struct arena *arena = &whole->symbols.arena;
    const struct library **libraries = NEW_ARRAY(arena, const struct library *, count);
    bool are_ir = true;
    for (int i = 0; i < count; i++) {
        const char **name = &whole->symbols.where.file;
        if (!libraries ||
            (i && !(*name = arena_format(arena, "%s + %s", *name, parts[i]->symbols.where.file))))
            return fail_memory(error);
        libraries[i] = &parts[i]->library;
        are_ir &= !parts[i]->images.count;
    }
    if (are_ir)
        return library_link(&whole->library, libraries, count, error);
    for (int i = 0; i < count; i++)
        if (!add_as_images(whole, parts[i], error))
            return false;
    return true;
}

rille_module *rille_module_link(rille_module *const *modules, int count, rille_error **error)
{
    bool are_fit = modules && count > 0;
    for (int i = 0; are_fit && i < count; i++)
        are_fit = modules[i] && !modules[i]->exported && modules[i]->context == modules[0]->context;
    if (!are_fit) {
        fail(error, RILLE_ERROR_ARGUMENT,
             "linking takes one or more modules of one context, none of them exported");
        return NULL;
    }
    rille_module *whole = module_begin(modules[0]->context, modules[0]->symbols.where.file, error);
    return module_end(whole, whole && link_into(whole, modules, count, error));
}

void foreign_free(rille_module *module)
{
    for (int index = 0; index < MOST_DEVICES; index++) {
        struct device *gpu = module->context->devices[index];
        rille_array_free(module->variables[index]);
        if (module->loaded[index])
            gpu->operations->unload(gpu, module->loaded[index]);
    }
    host_image_free(&module->host);
}

bool module_is_ir(const rille_module *module, const char *doing, rille_error **error)
{
    return (!module->images.count && !module->exported) ||
           fail(error, RILLE_ERROR_ARGUMENT, "%s is %s, and only LLVM IR can %s",
                module->symbols.where.file,
                module->exported ? "an exported module" : "PTX or a cubin", doing);
}

char *rille_module_ptx(rille_module *module, const char *target_name, rille_error **error)
{
    struct target target;
    if (!module_is_ir(module, "be compiled to PTX", error) ||
        !context_gpu_target(module->context, target_name, &target, error))
        return NULL;
    module->context->compiles++;
    return library_ptx(&module->library, module->context->compiler, &target, error);
}

/* ---- Variables ---- */

static rille_array *make_variables(const struct library *library, rille_stream *stream,
                                   rille_error **error)
{
    rille_array *block = rille_array_new_on(stream, rille_scalar_type(RILLE_U8), 1,
                                            &(int64_t){(int64_t)library->variable_bytes}, error);
    EACH (variable, library->variables) {
        if (!block || !variable->bytes)
            continue;
        void *place = rille_array_access(block, (int64_t)variable->offset, (int64_t)variable->size,
                                         RILLE_OVERWRITE, error);
        if (!place) {
            rille_array_free(block);
            return NULL;
        }
        memcpy(place, variable->bytes, variable->size);
    }
    return block;
}

static const rille_array *variables_for(rille_module *module, rille_stream *stream,
                                        rille_error **error)
{
    pthread_mutex_lock(&module->lock);
    rille_array **block = &module->variables[device_index(stream->device)];
    const rille_array *found =
        *block ? *block : (*block = make_variables(&module->library, stream, error));
    pthread_mutex_unlock(&module->lock);
    return found;
}

void *module_variables(rille_module *module, rille_stream *stream, rille_error **error)
{
    const rille_array *block = variables_for(module, stream, error);
    return block ? array_address(block, stream, error) : NULL;
}

rille_array *rille_module_variable(rille_module *module, const char *name,
                                   const rille_type *element, rille_stream *stream,
                                   rille_error **error)
{
    const rille_type *type = module_is_ir(module, "show its variables", error)
                                 ? rille_array_type(element, 1, error)
                                 : NULL;
    const struct variable *variable = library_variable(&module->library, name);
    if (!type)
        return NULL;
    if (!variable || variable->is_unfit)
        fail(error, RILLE_ERROR_ARGUMENT, "%s has no variable '%s' that kernels can change",
             module->symbols.where.file, name);
    else if (variable->size % element->size)
        fail(error, RILLE_ERROR_ARGUMENT, "'%s' has %zu bytes, which is no whole number of %s",
             name, variable->size, element->name);
    else if (stream->context != module->context)
        fail(error, RILLE_ERROR_MISMATCH, "%s: the stream and the module are of two contexts",
             __func__);
    else {
        const rille_array *block = variables_for(module, stream, error);
        return block ? rille_array_view(&(rille_array){type,
                                                       {(int64_t)(variable->size / element->size)},
                                                       variable->offset,
                                                       .buffer = block->buffer},
                                        error)
                     : NULL;
    }
    return NULL;
}
