/* A builder's life, its sticky error, and its locations and checks. */
#include "builder/builder.h"

#include <stdlib.h>
#include <string.h>

rille_builder *builder_open(const struct options *options)
{
    rille_builder *b = calloc(1, sizeof *b);
    if (!b || !(b->module = module_new())) {
        free(b);
        return NULL;
    }
    b->ir = ir_open(b->module->ir);
    b->options = *options;
    debug_open(&b->debug, &b->ir);
    return b;
}

void builder_close(rille_builder *b)
{
    if (!b->module || !b->module->is_ruined) {
        debug_close(&b->debug);
        ir_close(&b->ir);
    }
    if (b->module) {
        if (!--b->module->plan->references)
            plan_free(b->module->plan);
        module_free(b->module);
    }
    rille_error_free(b->error);
    arena_free(&b->arena);
    free(b);
}

bool rille_builder_may_fuse(const rille_builder *b)
{
    return b->options.values[OPTION_FP] != FP_STRICT;
}

void *reject(rille_builder *b, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_set(b->error ? NULL : &b->error, RILLE_ERROR_REFUSED, b->where, format, arguments);
    va_end(arguments);
    return NULL;
}

void *allocated(rille_builder *b, void *memory)
{
    if (!memory && !b->error)
        fail_memory(&b->error);
    return memory;
}

const rille_error *rille_builder_error(const rille_builder *b)
{
    return b->error;
}

bool builder_pass_error(const rille_builder *b, rille_error **error)
{
    return fail_at(error, b->error->kind, b->error->where, "%s", b->error->message);
}

bool check_call(rille_builder *b, const char *call, bool operands_present)
{
    if (!operands_present)
        reject(b, "%s: %s", call, b->misfit ? b->misfit : "an operand is missing");
    else if (!b->block)
        reject(b, "%s: there is no function to build in", call);
    else if (rille_has_ended(b))
        reject(b, "%s: the block has already ended", call);
    struct call_mark *mark = b->error ? NULL : allocated(b, APPEND(&b->arena, b->marks));
    if (!mark)
        return false;
    LLVMBasicBlockRef block = LLVMGetInsertBlock(b->ir.at);
    *mark = (struct call_mark){call, b->where, block, LLVMGetLastInstruction(block)};
    return true;
}

bool is_usable(rille_builder *b, const rille_value *value)
{
    if (value->builder != b)
        b->misfit = "a value is another builder's; pass it as an argument";
    return value->builder == b &&
           (!value->function ||
            own_part(b, value->function, "a value is another function's; pass it as a parameter"));
}

bool own_all(rille_builder *b, rille_value *const *values, int count)
{
    for (int i = 0; i < count; i++)
        if (!values || !own(b, values[i]))
            return false;
    return true;
}

bool own_part(rille_builder *b, const rille_function *function, const char *misfit)
{
    bool is_own = b->block && function == b->block->function;
    b->misfit = is_own ? b->misfit : misfit;
    return is_own;
}

rille_value *keep_value(rille_builder *b, rille_value value)
{
    bool is_constant = !value.type->rank && value.parts[0] && LLVMIsConstant(value.parts[0]);
    value.builder = b;
    value.function = is_constant || !b->block ? NULL : b->block->function;
    return allocated(b, arena_copy(&b->arena, &value, sizeof value));
}

rille_value *scalar_value(rille_builder *b, const rille_type *type, LLVMValueRef llvm)
{
    return keep_value(b, (rille_value){.type = type, .parts = {llvm}});
}

LLVMTypeRef part_type(const rille_builder *b, const rille_type *type, int part)
{
    return type->kind != RILLE_ARRAY ? ir_type(&b->ir, type) : part ? b->ir.i64 : b->ir.pointer;
}

const rille_type *made_type(rille_builder *b, const rille_type *type)
{
    return allocated(b, (void *)type);
}

const rille_type *rille_type_of(const rille_value *value)
{
    return value ? value->type : NULL;
}

const rille_location *rille_location_new(rille_builder *b, const char *file, int line, int column,
                                         const char *function, const rille_location *caller)
{
    if (caller && !b->error && ((const struct location *)caller)->debug != &b->debug)
        reject(b, "%s: the caller is not from this builder's rille_location_new", __func__);
    int depth = caller && !b->error ? ((const struct location *)caller)->depth + 1 : 0;
    if (depth > MOST_NESTING)
        reject(b, "%s: a location has at most %d callers", __func__, MOST_NESTING);
    if (b->error)
        return NULL;
    /* Fault sites point to locations, so they belong to the plan. */
    struct arena *arena = &b->module->plan->arena;
    struct location *where = allocated(b, NEW(arena, struct location));
    if (!where)
        return NULL;
    where->debug = &b->debug;
    where->depth = depth;
    file = file ? file : "?";
    bool is_same_file = b->last_file && strcmp(b->last_file, file) == 0;
    b->last_file = is_same_file ? b->last_file : allocated(b, arena_string(arena, file));
    where->public =
        (rille_location){b->last_file, line, column, arena_string(arena, function), caller};
    return b->last_file ? &where->public : NULL;
}

void apply_location(rille_builder *b)
{
    if (b->block && !b->error)
        debug_locate(&b->debug, &b->ir, &b->block->function->scope, (struct location *)b->where);
}

void rille_at(rille_builder *b, const rille_location *where)
{
    if (where && !b->error && ((const struct location *)where)->debug != &b->debug)
        reject(b, "%s: the location is not from this builder's rille_location_new", __func__);
    if (where == b->where || b->error)
        return;
    b->where = where;
    apply_location(b);
}

int add_link(rille_builder *b, struct link link)
{
    struct plan *plan = b->module->plan;
    EACH (known, plan->links)
        if (known->kind == link.kind && known->address == link.address && !link.name)
            return (int)(known - plan->links.items);
    struct link *kept = allocated(b, APPEND(&plan->arena, plan->links));
    if (kept)
        *kept = link;
    return plan->links.count - 1;
}

bool add_site(rille_builder *b, struct site site, struct fault *fault)
{
    struct plan *plan = b->module->plan;
    site.where = b->where;
    for (int i = 0; i < COUNT_OF(site.texts); i++)
        site.texts[i] =
            site.texts[i] ? allocated(b, arena_string(&plan->arena, site.texts[i])) : "";
    fault->site = plan->sites.count;
    struct site *kept = allocated(b, APPEND(&plan->arena, plan->sites));
    if (kept)
        *kept = site;
    return !b->error;
}

bool wants_check(rille_builder *b, struct site site, struct fault *fault)
{
    return b->options.values[OPTION_CHECKS] == CHECKS_ON && add_site(b, site, fault);
}

void add_check(rille_builder *b, LLVMValueRef condition, struct site site, LLVMValueRef value)
{
    struct fault fault = {.values = {value}};
    bool always_holds = LLVMIsAConstantInt(condition) && !LLVMIsNull(condition);
    if (!always_holds && wants_check(b, site, &fault))
        guard_check(&b->ir, &b->block->function->exit, condition, fault);
}

void check_not_null(rille_builder *b, const rille_value *pointer, rille_error_kind kind,
                    const char *before, rille_label label, const char *after)
{
    if (pointer->is_checked)
        return;
    const char *subject =
        !label.name ? "a value"
                    : allocated(b, arena_format(&b->arena, "%s'%s'",
                                                label.depth ? "an element of " : "", label.name));
    add_check(b, LLVMBuildIsNotNull(b->ir.at, pointer->parts[0], ""),
              (struct site){.kind = kind, .texts = {before, subject, after}}, NULL);
}

bool is_condition(rille_builder *b, const char *call, const rille_value *value)
{
    if (value->type->kind != RILLE_BOOL)
        reject(b, "%s: the condition is %s, not bool", call, value->type->name);
    return !b->error;
}

void check_multiple(rille_builder *b, LLVMValueRef bytes, size_t multiple, const char *what)
{
    LLVMValueRef excess = LLVMBuildAnd(b->ir.at, bytes, ir_i64(&b->ir, (int64_t)multiple - 1), "");
    const char *text = allocated(
        b, arena_format(&b->arena, "%s must be a multiple of %zu bytes, but ", what, multiple));
    add_check(b, LLVMBuildIsNull(b->ir.at, excess, ""),
              (struct site){.kind = RILLE_ERROR_ALIGNMENT,
                            .texts = {text, " are left over"},
                            .formats = {SHOW_SIGNED}},
              excess);
}

void rille_check(rille_builder *b, rille_value *condition, rille_error_kind kind,
                 const char *message)
{
    if (can_build(b, __func__, own(b, condition) && message) &&
        is_condition(b, __func__, condition))
        add_check(b, condition->parts[0], (struct site){.kind = kind, .texts = {message}}, NULL);
}

void rille_fault(rille_builder *b, rille_error_kind kind, const char *message)
{
    struct fault fault = {0};
    if (can_build(b, __func__, message) &&
        add_site(b, (struct site){.kind = kind, .texts = {message}}, &fault))
        guard_raise(&b->ir, &b->block->function->exit, fault);
}
