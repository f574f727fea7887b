/* Host functions: compiling them, binding their captures and calling them. */
#include <stdlib.h>
#include <string.h>

#include "base/host_abi.h"
#include "builder/builder.h"
#include "codegen/compiler.h"
#include "config/targets.h"
#include "jit/bindings.h"
#include "jit/kernel.h"
#include "runtime/thread.h"

enum {
    FULL_WORK = 1 << 19, /* in rounds of loops */
    CALL_WORK = 16,
};

struct rille_func {
    rille_kernel *code;
    struct variant *variants[(VARIANT_FULL | VARIANT_SETTLED) + 1];
    rille_callback *front; /* what C calls, if the signature passes aggregates */
    struct bindings bound; /* for calls through the pointer */
    bool has_pointer;
    int kernel_count;
    rille_kernel *kernels[];
};

static struct plan *plan_of(const rille_func *func)
{
    return func->code->plan;
}

rille_kernel *func_code(const rille_func *func)
{
    return func->code;
}

rille_func *rille_func_compile(rille_builder *b, rille_function *entry, rille_error **error)
{
    rille_kernel *code =
        kernel_new(b, builder_finish(b, ENTRY_FUNCTION, entry, 0, NULL, error), error);
    if (!code)
        return NULL;
    struct plan *plan = code->plan;
    rille_func *func = calloc(1, sizeof *func + (size_t)b->kernels.count * sizeof(rille_kernel *));
    struct rille_buffer **buffers =
        NEW_ARRAY(&plan->arena, struct rille_buffer *, plan->arguments.count);
    if (!func || !buffers) {
        rille_kernel_free(code);
        free(func);
        fail_memory(error);
        return NULL;
    }
    func->code = code;
    func->bound = (struct bindings){.context = code->context, .buffers = buffers};
    EACH (kernel, b->kernels)
        func->kernels[func->kernel_count++] = rille_kernel_retain(*kernel);
    return func;
}

void rille_func_free(rille_func *func)
{
    if (!func)
        return;
    bindings_release(&func->bound);
    rille_callback_free(func->front);
    for (int i = 0; i < COUNT_OF(func->variants); i++)
        if (func->variants[i])
            variant_free(func->variants[i]);
    for (int i = 0; i < func->kernel_count; i++)
        rille_kernel_free(func->kernels[i]);
    rille_kernel_free(func->code);
    free(func);
}

const rille_type *rille_func_type(const rille_func *func)
{
    return plan_of(func)->signature;
}

bool rille_func_is_leaf(const rille_func *func)
{
    return !plan_of(func)->heavy && !plan_of(func)->calls_out;
}

const int *rille_func_has_faulted(const rille_func *func)
{
    return &plan_of(func)->has_faulted;
}

char *rille_func_ir(rille_func *func, bool optimized, rille_error **error)
{
    return kernel_ir(func->code, &host_target, optimized ? VARIANT_FULL : UNOPTIMIZED, error);
}

static struct variant *make_variant(rille_func *func, unsigned key, rille_error **error)
{
    struct variant *made = calloc(1, sizeof *made);
    if (!made) {
        fail_memory(error);
        return NULL;
    }
    made->key = key;
    if (plan_of(func)->compile(func->code, &host_target, made, error))
        return made;
    variant_free(made);
    return NULL;
}

static void *entry_of(rille_func *func, unsigned key, rille_error **error)
{
    pthread_mutex_lock(&plan_of(func)->lock);
    if (!func->variants[key])
        func->variants[key] = make_variant(func, key, error);
    void *entry = func->variants[key] ? func->variants[key]->entry : NULL;
    pthread_mutex_unlock(&plan_of(func)->lock);
    return entry;
}

static unsigned key_for_call(struct plan *plan)
{
    bool is_settled = plan->summary.accesses.count &&
                      summary_holds(&plan->summary, (const unsigned char *)plan->captures);
    return (plan_is_hot(plan, plan->captures, 1, CALL_WORK, FULL_WORK) ? VARIANT_FULL : 0) |
           (is_settled ? VARIANT_SETTLED : 0);
}

bool rille_func_call(rille_func *func, const rille_datum *captures, void **parameters, void *result,
                     rille_error **error)
{
    struct plan *plan = plan_of(func);
    if (func->has_pointer && slot_count(plan) > SLOT_COUNTS)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "%s: a function with captures is called through its pointer once it has one",
                    __func__);

    struct rille_buffer *buffers[plan->arguments.count + 1];
    struct bindings bindings = {.context = func->code->context, .buffers = buffers};
    void *entry =
        bindings_make(&bindings, plan, func->kernel_count, captures, plan->captures, error)
            ? entry_of(func, key_for_call(plan), error)
            : NULL;
    bool succeeded = entry;
    if (entry) {
        if (!func->has_pointer)
            plan->captures[plan->argument_slots + SLOT_WORKSPACE].pointer = &bindings;
        rille_error *earlier = rille_take_fault();
        if (passes_aggregates(plan->signature))
            ((rille_handler *)entry)(NULL, parameters, result);
        else
            rille_runtime_call(plan->signature, plan->signature->field_count, entry, parameters,
                               result);
        succeeded = thread_end_call(earlier, error);
    }
    bindings_release(&bindings);
    return succeeded;
}

void *rille_func_pointer(rille_func *func, const rille_datum *captures, rille_error **error)
{
    struct plan *plan = plan_of(func);
    void *entry = entry_of(func, VARIANT_FULL, error);
    if (entry && passes_aggregates(plan->signature) && !func->front &&
        !(func->front = rille_callback_new(plan->signature, (rille_handler *)entry, NULL, error)))
        return NULL;
    if (!entry || (!captures && plan->arguments.count))
        return entry && func->front ? rille_callback_pointer(func->front) : entry;

    struct rille_buffer *buffers[plan->arguments.count + 1];
    struct bindings fresh = {.context = func->code->context, .buffers = buffers};
    rille_datum slots[MOST_SLOTS];
    size_t size = (size_t)plan->argument_slots * sizeof *slots;
    bool is_bound = bindings_make(&fresh, plan, func->kernel_count, captures, slots, error);
    /* Calls may be running, as long as nothing has changed. */
    if (is_bound && (!func->has_pointer || memcmp(slots, plan->captures, size) != 0)) {
        bindings_release(&func->bound);
        func->bound.must_wait = fresh.must_wait;
        while (fresh.count)
            func->bound.buffers[func->bound.count++] = fresh.buffers[--fresh.count];
        memcpy(plan->captures, slots, size);
        plan->captures[plan->argument_slots + SLOT_WORKSPACE].pointer = &func->bound;
        func->has_pointer = true;
    }
    bindings_release(&fresh);
    return !is_bound ? NULL : func->front ? rille_callback_pointer(func->front) : entry;
}
