/* Another compiler's kernels and functions. */
#include "builder/builder.h"
#include "codegen/compiler.h"
#include "jit/kernel.h"
#include "jit/module.h"
#include "runtime/trace.h"

/* NULL if there is no memory. */
static struct import *import_for(struct plan *plan, rille_module *module)
{
    EACH (import, plan->imports)
        if (import->module == module)
            return import;
    struct import *import = APPEND(&plan->arena, plan->imports);
    if (import) {
        *import = (struct import){module, module_release, -1};
        module->references++;
    }
    return import;
}

static void *host_function(rille_module *module, int symbol, rille_error **error)
{
    rille_context *context = module->context;
    pthread_mutex_lock(&module->lock);
    context->compiles += !module->host.code;
    if (!module->host.code && !host_image_make(&module->host, &module->library, context->compiler,
                                               &context->options, context, error))
        host_image_free(&module->host);
    void *address = module->host.code ? module->host.functions[symbol] : NULL;
    pthread_mutex_unlock(&module->lock);
    return address;
}

void *foreign_func(rille_module *module, const char *name, rille_error **error)
{
    int symbol = module_is_ir(module, "be host code", error)
                     ? symbols_find(&module->symbols, name, false, error)
                     : -1;
    return symbol < 0 ? NULL : host_function(module, symbol, error);
}

static bool passes_structs(const rille_type *function)
{
    bool passes = function->element && has_fields(function->element);
    for (int i = 0; i < function->field_count; i++)
        passes |= has_fields(function->fields[i].type);
    return passes;
}

const rille_type *foreign_func_type(const rille_module *module, const char *name,
                                    const rille_type *type, rille_error **error)
{
    int symbol = symbols_find(&module->symbols, name, false, error);
    if (symbol < 0)
        return NULL;
    if (type && type->kind == RILLE_FUNCTION && passes_structs(type) &&
        module->library.is_for_host) {
        if (symbols_fit_in_c(&module->symbols, symbol, type))
            return type;
        fail(error, RILLE_ERROR_ARGUMENT,
             "'%s' is not %s; the sizes of what it takes or gives differ", name, type->name);
        return NULL;
    }
    if (module->symbols.list.items[symbol].type || (type && !module->library.is_for_host))
        return symbols_type(&module->symbols, symbol, type, error);
    fail_at(error, RILLE_ERROR_ARGUMENT, &module->symbols.details.items[symbol].where,
            "'%s' takes or gives a struct, whose fields the IR does not say; give its type in C",
            name);
    return NULL;
}

static rille_function *import_for_host(rille_builder *b, rille_module *module, int symbol,
                                       const rille_type *type)
{
    const char *name = module->symbols.list.items[symbol].name;
    if (passes_structs(type) && !module->library.is_for_host)
        return reject(b, "'%s' passes structs as a GPU does, so only a kernel can call it", name);
    void *address = host_function(module, symbol, &b->error);
    rille_function *adapter = address ? function_of_type(b, name, type) : NULL;
    const rille_type *types[MOST_PARAMETERS];
    rille_value *arguments[MOST_PARAMETERS];
    for (int i = 0; adapter && i < type->field_count; i++) {
        types[i] = type->fields[i].type;
        types[i] =
            types[i]->rank ? made_type(b, rille_pointer_type(types[i]->element, NULL)) : types[i];
        arguments[i] = rille_convert(b, types[i], rille_parameter(b, i));
    }
    if (b->error)
        return NULL;
    const rille_type *in_c = made_type(
        b, rille_function_type(type->element, types, type->field_count, type->is_variadic, NULL));
    rille_return(b, rille_call_pointer(b, rille_address(b, in_c, address), arguments,
                                       type->field_count, (rille_label){name, 0}));
    return adapter;
}

static rille_function *import_symbol(rille_builder *b, rille_module *module, int symbol,
                                     const rille_type *type)
{
    struct import *import = allocated(b, import_for(b->module->plan, module));
    if (!import)
        return NULL;
    /* The adapter is at no line, and so in no chain of calls. */
    rille_block *block = b->block;
    const rille_location *where = b->where;
    b->where =
        rille_location_new(b, module->symbols.details.items[symbol].where.file, 0, 0, NULL, NULL);
    rille_function *adapter =
        is_host(b) ? import_for_host(b, module, symbol, type)
                   : library_import(b, &module->library, symbol, type, &import->slot);
    b->where = where;
    if (block)
        rille_position(b, block);
    else
        b->block = NULL;
    return b->error ? NULL : adapter;
}

rille_function *rille_import(rille_builder *b, rille_module *module, const char *name,
                             const rille_type *type)
{
    if (!module || !name || module->context != b->context)
        return reject(b, "%s: it takes a module of the builder's context, and a name", __func__);
    rille_error *error = NULL;
    int symbol = !b->error && module_is_ir(module, "be called", &error)
                     ? symbols_find(&module->symbols, name, false, &error)
                     : -1;
    type = symbol < 0   ? NULL
           : is_host(b) ? rille_module_func_type(module, name, type, &error)
                        : symbols_type(&module->symbols, symbol, type, &error);
    if (error)
        reject(b, "%s: %s", __func__, error->message);
    rille_error_free(error);
    return type ? import_symbol(b, module, symbol, type) : NULL;
}

static rille_kernel *build_kernel(rille_builder *b, rille_module *module, int symbol,
                                  const rille_type *type, rille_error **error)
{
    const struct symbol_detail *detail = &module->symbols.details.items[symbol];
    rille_function *adapter = import_symbol(b, module, symbol, type);
    rille_at(b, rille_location_new(b, detail->where.file, 0, 0, NULL, NULL));
    rille_function *body = rille_function_new(b, detail->where.function, NULL, NULL, 0);
    rille_value *arguments[MOST_PARAMETERS];
    for (int i = 0; i < type->field_count; i++)
        arguments[i] = rille_argument(
            b, rille_argument_new(b, type->fields[i].type, detail->parameter_names[i]));
    rille_call(b, adapter, arguments);
    rille_return(b, NULL);
    return rille_kernel_compile(b, body, error);
}

static void *load_images(rille_module *module, struct device *gpu, rille_error **error)
{
    if (module->images.count == 1)
        return cuda_load_image(gpu, module->images.items, error);
    struct image linked = {.name = module->symbols.where.file, .is_cubin = true};
    void *cubin = cuda_link(gpu, module->images.items, module->images.count, &linked.size, error);
    linked.bytes = cubin;
    void *loaded = cubin ? cuda_load_image(gpu, &linked, error) : NULL;
    free(cubin);
    return loaded;
}

static bool load_for_runtime(void *data, const struct target *target, struct variant *variant,
                             rille_error **error)
{
    const struct plan *plan = ((rille_kernel *)data)->plan;
    rille_module *module = plan->imports.items[0].module;
    if (target->device != RILLE_DEVICE_CUDA)
        return fail(error, RILLE_ERROR_NO_GPU,
                    "'%s' is PTX or a cubin, which the CPU cannot run; load its LLVM IR instead",
                    plan->name);
    pthread_mutex_lock(&module->lock);
    void **loaded = &module->loaded[device_index(variant->device)];
    variant->module = *loaded = *loaded ? *loaded : load_images(module, variant->device, error);
    if (variant->module && variant->device->traces)
        trace(plan->embedder, "load", target->device, plan, "as it came in %s",
              module->symbols.where.file);
    pthread_mutex_unlock(&module->lock);
    return variant->module;
}

/* The builder only lays out the arguments. */
static rille_kernel *adopt_kernel(rille_builder *b, rille_module *module, int symbol,
                                  const rille_type *type, rille_error **error)
{
    const struct symbol_detail *detail = &module->symbols.details.items[symbol];
    b->where = &detail->where;
    for (int i = 0; i < type->field_count; i++)
        rille_argument_new(b, type->fields[i].type, detail->parameter_names[i]);
    struct plan *plan = b->module->plan;
    if (!allocated(b, import_for(plan, module)) || b->error) {
        builder_pass_error(b, error);
        return NULL;
    }
    plan->name = detail->where.function;
    plan->where = &detail->where;
    plan->is_assembled = plan->shared.is_dynamic = true;
    plan->compile = load_for_runtime;
    plan->discard = variant_free;
    plan->references++;
    return kernel_for_plan(module->context, plan, error);
}

rille_kernel *foreign_kernel(rille_module *module, const char *name, const rille_type *type,
                             const rille_setting *settings, int count, rille_error **error)
{
    int symbol = symbols_find(&module->symbols, name, true, error);
    type = symbol < 0 ? NULL : symbols_type(&module->symbols, symbol, type, error);
    rille_builder *b = type ? rille_builder_new(module->context, settings, count, error) : NULL;
    rille_kernel *kernel =
        !b ? NULL
           : (module->images.count ? adopt_kernel : build_kernel)(b, module, symbol, type, error);
    rille_builder_free(b);
    return kernel;
}
