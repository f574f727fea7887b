/* Stands in, in the runtime library, for all that needs LLVM. */
#include "base/error.h"
#include "jit/kernel.h"
#include "jit/module.h"

static bool refuse(const rille_module *module, rille_error **error)
{
    return fail_at(error, RILLE_ERROR_REFUSED, &module->symbols.where,
                   "the runtime library takes only what rille has exported; link librille instead");
}

struct compiler *compiler_new(void)
{
    return malloc(1);
}

void compiler_free(struct compiler *compiler)
{
    free(compiler);
}

void *context_warm_up(void *context)
{
    return context;
}

void module_free(struct module *module)
{
    (void)module;
}

bool foreign_read(rille_module *module, const char *bytes, size_t size, rille_error **error)
{
    (void)bytes, (void)size;
    return refuse(module, error);
}

void foreign_free(rille_module *module)
{
    (void)module;
}

void *module_variables(rille_module *module, rille_stream *stream, rille_error **error)
{
    (void)stream;
    refuse(module, error);
    return NULL;
}

rille_kernel *foreign_kernel(rille_module *module, const char *name, const rille_type *type,
                             const rille_setting *settings, int count, rille_error **error)
{
    (void)name, (void)type, (void)settings, (void)count;
    return module_variables(module, NULL, error);
}

void *foreign_func(rille_module *module, const char *name, rille_error **error)
{
    (void)name;
    return module_variables(module, NULL, error);
}

const rille_type *foreign_func_type(const rille_module *module, const char *name,
                                    const rille_type *type, rille_error **error)
{
    (void)name, (void)type;
    refuse(module, error);
    return NULL;
}
