/* Modules of every kind. */
#include "jit/module.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/files.h"
#include "jit/exported.h"

rille_module *module_begin(rille_context *context, const char *name, rille_error **error)
{
    rille_module *module = calloc(1, sizeof *module);
    if (!module || !(module->symbols.where.file = arena_string(&module->symbols.arena, name))) {
        free(module);
        fail_memory(error);
        return NULL;
    }
    module->users = module->references = 1;
    module->context = rille_context_retain(context);
    module->library.symbols = &module->symbols;
    return module;
}

rille_module *module_end(rille_module *module, bool succeeded)
{
    if (succeeded)
        return module;
    rille_module_free(module);
    return NULL;
}

rille_module *rille_module_new(rille_context *context, const char *name, const void *bytes,
                               size_t size, rille_error **error)
{
    rille_module *module = module_begin(context, name ? name : "?", error);
    if (!module)
        return NULL;
    bool is_stored = looks_stored(bytes, size);
    char *copy = is_stored ? arena_allocate(&module->symbols.arena, size) : calloc(size + 1, 1);
    if (copy && size)
        memcpy(copy, bytes, size);
    bool succeeded = !copy       ? fail_memory(error)
                     : is_stored ? exported_open(module, (struct blob){copy, size}, NULL, error)
                                 : foreign_read(module, copy, size, error);
    if (!is_stored)
        free(copy);
    return module_end(module, succeeded);
}

rille_module *rille_module_read(rille_context *context, const char *path, rille_error **error)
{
    size_t size;
    char *bytes = file_read(open(path, O_RDONLY | O_CLOEXEC), &size);
    rille_module *module = bytes ? rille_module_new(context, path, bytes, size, error) : NULL;
    if (!bytes && errno == EFBIG)
        fail(error, RILLE_ERROR_ARGUMENT, "cannot read %s: a module has at most %d MB", path,
             LARGEST_FILE >> 20);
    else if (!bytes)
        fail(error, RILLE_ERROR_ARGUMENT, "cannot read %s: %s", path, strerror(errno));
    free(bytes);
    return module;
}

rille_module *rille_module_open(rille_context *context, const rille_exported *exported,
                                rille_error **error)
{
    rille_module *module = module_begin(context, "an exported object", error);
    return module_end(module,
                      module && exported_open(module, exported->stored, exported->parts, error));
}

rille_module *rille_module_retain(rille_module *module)
{
    module->users++;
    return module;
}

void module_release(rille_module *module)
{
    if (--module->references)
        return;
    (module->exported ? exported_free : foreign_free)(module);
    arena_free(&module->symbols.arena);
    free(module);
}

void rille_module_free(rille_module *module)
{
    if (!module || --module->users)
        return;
    rille_context *context = module->context;
    if (module->exported)
        exported_close(module);
    module_release(module);
    rille_context_free(context);
}

rille_context *rille_module_context(const rille_module *module)
{
    return module->context;
}

const rille_symbol *rille_module_symbols(const rille_module *module, int *count)
{
    *count = module->symbols.list.count;
    return module->symbols.list.items;
}

bool rille_module_is_exported(const rille_module *module)
{
    return module->exported;
}

rille_kernel *rille_module_kernel(rille_module *module, const char *name, const rille_type *type,
                                  const rille_setting *settings, int count, rille_error **error)
{
    return module->exported ? exported_kernel(module, name, type, count, error)
                            : foreign_kernel(module, name, type, settings, count, error);
}

void *rille_module_func(rille_module *module, const char *name, rille_error **error)
{
    return (module->exported ? exported_func : foreign_func)(module, name, error);
}

const rille_type *rille_module_func_type(const rille_module *module, const char *name,
                                         const rille_type *type, rille_error **error)
{
    return (module->exported ? exported_func_type : foreign_func_type)(module, name, type, error);
}
