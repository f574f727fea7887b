/* What ties a body to its launch: arguments, the thread geometry, and the shapes of kernels, loops
 * and reductions. */
#include <ctype.h>
#include <llvm-c/Analysis.h>
#include <string.h>

#include "builder/builder.h"

enum {
    LONGEST_NAME = 64,
    MOST_ARGUMENT_SLOTS = MOST_SLOTS - (SLOT_COUNTS + RILLE_MAX_RANK + 1),
};
_Static_assert(MOST_ARGUMENT_SLOTS + SLOT_COUNTS + sizeof(struct launch_shape) / SLOT_BYTES <=
                   MOST_SLOTS,
               "a kernel's slots leave room for its shape");

int reserve_slots(rille_builder *b, int count)
{
    struct plan *plan = b->module->plan;
    if (plan->argument_slots + count > MOST_ARGUMENT_SLOTS)
        reject(b,
               "a kernel can read at most %d numbers from outside, and an array counts as one more "
               "than its rank; put some of them in an array",
               MOST_ARGUMENT_SLOTS);
    return b->error ? -1 : (plan->argument_slots += count) - count;
}

static void add_foldable(rille_builder *b, enum fold_kind kind, int slot, uint64_t mask)
{
    struct plan *plan = b->module->plan;
    struct foldable *foldable = allocated(b, APPEND(&plan->arena, plan->foldables));
    if (foldable)
        *foldable = (struct foldable){.kind = kind, .slot = slot, .mask = mask};
}

static void add_foldables(rille_builder *b, const rille_type *type, int slot)
{
    if (is_numeric(type))
        add_foldable(b, is_float(type) ? FOLD_FLOAT : FOLD_INTEGER, slot,
                     UINT64_MAX >> (64 - bits_of(type)));
    if (type->rank || type->kind == RILLE_POINTER)
        add_foldable(b, FOLD_ALIGNED, slot, WIDEST_ACCESS - 1);
    for (int part = 1; part < part_count(type); part++)
        add_foldable(b, FOLD_INTEGER, slot + part, UINT64_MAX);
    if (type->rank > 1)
        add_foldable(b, FOLD_MULTIPLE, slot + type->rank, GROUP_WIDTH - 1);
}

int rille_argument_new(rille_builder *b, const rille_type *type, const char *name)
{
    if (!type)
        reject(b, "%s: the type is missing", __func__);
    if (!type || b->error)
        return -1;
    struct plan *plan = b->module->plan;
    int slots = slots_filled_by(type);
    if (slots > MOST_ARGUMENT_SLOTS)
        reject(b,
               "'%s' has %zu bytes, but all arguments together have at most %d; put it in an array",
               name ? name : "?", type->size, MOST_ARGUMENT_SLOTS * SLOT_BYTES);
    int first = reserve_slots(b, slots);
    if (first < 0)
        return -1;
    add_foldables(b, type, first);
    struct argument *argument = allocated(b, APPEND(&plan->arena, plan->arguments));
    if (!argument)
        return -1;
    *argument =
        (struct argument){.type = type,
                          .name = allocated(b, arena_string(&plan->arena, name ? name : "?")),
                          .slot = first};
    return plan->arguments.count - 1;
}

LLVMValueRef read_slot(rille_builder *b, int slot, bool is_address)
{
    struct ir *ir = &b->ir;
    return ir_call_named(ir, is_address ? ADDRESS_SLOT_NAME : SLOT_NAME, PURE_ATTRIBUTES,
                         is_address ? ir->pointer : ir->i64, VALUES(ir_i32(ir, slot)));
}

rille_value *rille_argument(rille_builder *b, int position)
{
    if (!can_build(b, __func__, true))
        return NULL;
    if (position < 0 || position >= b->module->plan->arguments.count)
        return reject(b, "%s: there is no argument %d", __func__, position);
    const struct argument *argument = &b->module->plan->arguments.items[position];
    const rille_type *type = argument->type;
    if (has_fields(type)) {
        LLVMValueRef words[MOST_SLOTS];
        for (int i = 0; i < slots_filled_by(type); i++)
            words[i] = read_slot(b, argument->slot + i, false);
        return scalar_value(b, type, ir_from_words(&b->ir, type, words));
    }
    if (is_scalar(type) || is_half(type))
        return scalar_value(b, type,
                            ir_from_datum(&b->ir, type, read_slot(b, argument->slot, false)));
    rille_value *value = scalar_value(b, type, NULL);
    for (int i = 0; value && i < part_count(type); i++)
        value->parts[i] = read_slot(b, argument->slot + i, i == 0);
    return value;
}

rille_value *rille_thread_geometry(rille_builder *b, rille_geometry what, int axis)
{
    if (!in_explicit_kernel(b, __func__, true))
        return NULL;
    if ((unsigned)what > RILLE_GRID_DIM || axis < 0 || axis > 2)
        return reject(b, "%s: there is no such part of the geometry", __func__);
    return scalar_value(b, TYPE(I32), read_geometry(&b->ir, what, axis));
}

/* The user's name, cut down to what PTX allows, and behind a prefix that no library has. */
static const char *entry_name(struct arena *arena, const char *name)
{
    char *symbol = arena_format(arena, "rille_%.*s", LONGEST_NAME, name);
    for (char *c = symbol; c && *c; c++)
        if (!isascii(*c) || !isalnum(*c))
            *c = '_';
    return symbol;
}

static rille_value *combine_by(rille_builder *b, rille_reduction op, rille_value *x, rille_value *y)
{
    if (!x || !y)
        return NULL;
    const rille_type *type = x->type;
    if (type->kind == RILLE_STRUCT) {
        rille_value *fields[RILLE_MAX_RESULT];
        for (int i = 0; i < type->field_count; i++)
            fields[i] = combine_by(b, op, rille_field_value(b, x, i), rille_field_value(b, y, i));
        return rille_struct(b, type, fields);
    }
    if (is_computed(type) && (op == RILLE_SUM || op == RILLE_PRODUCT))
        return rille_binary(b, op == RILLE_SUM ? RILLE_ADD : RILLE_MUL, x, y);
    if (!is_numeric(type))
        return reject(b, "a reduction of %s values needs an operator of its own", type->name);
    rille_value *better =
        op == RILLE_MINIMUM ? rille_binary(b, RILLE_LT, y, x) : rille_binary(b, RILLE_LT, x, y);
    rille_value *is_nan = rille_binary(b, RILLE_NE, y, y);
    return rille_select(b, rille_binary(b, RILLE_OR, better, is_nan), y, x);
}

static rille_function *built_in_combine(rille_builder *b, rille_reduction op,
                                        const rille_function *body)
{
    const rille_type *parameters[] = {body->result, body->result};
    rille_function *combine = rille_function_new(b, "combine", body->result, parameters, 2);
    rille_at(b, body->scope.first_location);
    rille_return(b, combine_by(b, op, rille_parameter(b, 0), rille_parameter(b, 1)));
    return combine;
}

static bool is_reducible(const rille_type *type)
{
    for (int i = 0; has_fields(type) && i < type->field_count; i++)
        if (!is_reducible(type->fields[i].type) && !is_half(type->fields[i].type))
            return false;
    return is_scalar(type) || has_fields(type);
}

static void name_function(rille_function *function, const char *name)
{
    LLVMSetValueName2(function->llvm, name, strlen(name));
}

/* Codegen takes a body or an operator apart, so one that is also called gets a stand-in. */
static rille_function *as_root(rille_builder *b, rille_function *function)
{
    if (!function || !LLVMGetFirstUse(function->llvm))
        return function;
    rille_function *root = function_of_type(b, function->name, function->signature);
    rille_at(b, function->scope.first_location);
    rille_value *arguments[MOST_PARAMETERS];
    for (int i = 0; i < function->parameter_count; i++)
        arguments[i] = rille_parameter(b, i);
    rille_return(b, rille_call(b, function, arguments));
    return root ? root : function;
}

static void finish_reduction(rille_builder *b, const rille_function *body, rille_reduction op,
                             rille_function *combine)
{
    const rille_type *type = body->result;
    if (!is_reducible(type) || type->size > RILLE_MAX_RESULT) {
        rille_at(b, body->scope.first_location);
        reject(b, "a reduction is of numbers, booleans, or up to %d bytes of them, not of %s",
               RILLE_MAX_RESULT, type->name);
        return;
    }
    if ((unsigned)op > RILLE_CUSTOM || (op == RILLE_CUSTOM) != (combine != NULL)) {
        reject(b,
               "a reduction has a combining function if its operator is RILLE_CUSTOM, else none");
        return;
    }
    if (!combine)
        combine = built_in_combine(b, op, body);
    if (!combine)
        return;
    if (combine->result != type || combine->parameter_count != 2 ||
        combine->parameters[0] != type || combine->parameters[1] != type)
        reject(b, "'%s' must take two %s and return one", combine->name, type->name);
    name_function(combine, COMBINE_NAME);
    b->module->plan->result = type;
    b->module->plan->reduction = op;
    if (slot_count(b->module->plan) > MOST_SLOTS)
        reject(b,
               "this reduction's arguments and its result take more than %d bytes; put some of the "
               "first in an array",
               MOST_ARGUMENT_SLOTS * SLOT_BYTES);
}

static void finish_loop(rille_builder *b, const rille_function *body)
{
    int rank = body->parameter_count;
    bool valid = rank >= 1 && rank <= RILLE_MAX_RANK &&
                 (body->parameters[0] == TYPE(I32) || body->parameters[0] == TYPE(I64));
    for (int axis = 1; valid && axis < rank; axis++)
        valid = body->parameters[axis] == body->parameters[0];
    if (!valid)
        reject(b, "the body of a loop takes 1 to %d indices, all i32 or all i64", RILLE_MAX_RANK);
    if (b->uses_geometry)
        reject(b, "a loop has no thread geometry, shared memory, barriers or warps; those need an "
                  "explicit kernel");
    b->module->plan->rank = rank;
    for (int axis = 0; valid && axis < rank; axis++)
        add_foldable(b, FOLD_COUNT, count_slot(b->module->plan, axis), UINT64_MAX);
    b->module->plan->wide_index = valid && body->parameters[0] == TYPE(I64);
}

/* It stops where they outgrow the slots. */
static void list_parameters(rille_builder *b, const rille_type *signature)
{
    struct plan *plan = b->module->plan;
    for (int i = 0, slot = 0; i < signature->field_count && !b->error; i++) {
        struct argument parameter = {.type = signature->fields[i].type, .slot = slot};
        slot += slots_filled_by(parameter.type);
        parameter.name = allocated(b, arena_format(&plan->arena, "#%d", i + 1));
        struct argument *kept =
            slot <= MOST_SLOTS ? allocated(b, APPEND(&plan->arena, plan->parameters)) : NULL;
        if (kept)
            *kept = parameter;
    }
}

static void finish_host_function(rille_builder *b, rille_function *entry)
{
    struct plan *plan = b->module->plan;
    if (b->uses_geometry)
        reject(b, "a host function has no thread geometry; that needs an explicit kernel");
    plan->signature = entry->signature;
    list_parameters(b, entry->signature);
    plan->captures = allocated(b, NEW_ARRAY(&plan->arena, rille_datum, slot_count(plan)));
    plan->makes_calls |= plan->scratch_bytes > 0;
    /* The entry point's own check of the stack is the last site. */
    struct fault fault;
    b->where = entry->scope.first_location;
    add_site(b, (struct site){.kind = RILLE_ERROR_STACK, .texts = {STACK_MESSAGE}}, &fault);
    name_function(entry, BODY_NAME);
}

static void finish(rille_builder *b, enum entry_kind kind, rille_function *body, rille_reduction op,
                   rille_function *combine)
{
    struct plan *plan = b->module->plan;
    if (is_host(b) != (kind == ENTRY_FUNCTION))
        reject(b, "a host function needs a host builder, and nothing else can be made with one");
    plan->kind = kind;
    plan->where = body->scope.first_location;
    plan->name = allocated(b, (void *)entry_name(&plan->arena, body->name));
    if (kind == ENTRY_FUNCTION) {
        finish_host_function(b, body);
        return;
    }
    if (body == combine)
        reject(b, "a body cannot be its own combining function");
    body = as_root(b, body);
    combine = as_root(b, combine);
    plan->checks_races = b->options.values[OPTION_RACECHECK] == RACECHECK_ON &&
                         (plan->shared.size || plan->shared.is_dynamic);
    for (size_t axis = 0; kind == ENTRY_KERNEL && axis < 3; axis++) {
        size_t offset = offsetof(struct launch_shape, blocks) + axis * sizeof(int32_t);
        add_foldable(b, FOLD_INTEGER, slot_count(plan) + (int)(offset / SLOT_BYTES),
                     (uint64_t)UINT32_MAX << offset % SLOT_BYTES * 8);
    }
    if (kind != ENTRY_KERNEL)
        finish_loop(b, body);
    else if (body->parameter_count)
        reject(b, "the body of a kernel takes no parameters; it asks for its arguments");
    if ((kind == ENTRY_REDUCTION) != (body->result != NULL))
        reject(b, "the body of a reduction returns a value, and no other body does");
    else if (kind == ENTRY_REDUCTION)
        finish_reduction(b, body, op, combine);
    name_function(body, BODY_NAME);
}

static bool prepare(void *data)
{
    rille_builder *b = data;
    char *complaint = NULL;
    debug_close(&b->debug);
    if (LLVMVerifyModule(b->module->ir, LLVMReturnStatusAction, &complaint)) {
        find_misuse(b);
        reject(b, "the built kernel is not valid: %s", complaint);
    }
    LLVMDisposeMessage(complaint);
    return !b->error && promote_variables(b) &&
           module_prepare(b->module, b->options.values[OPTION_CHECKS] == CHECKS_ON, &b->error);
}

struct module *builder_finish(rille_builder *b, enum entry_kind kind, rille_function *body,
                              rille_reduction op, rille_function *combine, rille_error **error)
{
    if (!body || body->builder != b || (combine && combine->builder != b))
        reject(b, "there is no function of this builder's to compile");
    check_ends(b);
    if (body && !b->error)
        finish(b, kind, body, op, combine);
    if (!b->error)
        module_run(b->module, prepare, b, &b->error);
    if (b->error) {
        builder_pass_error(b, error);
        return NULL;
    }
    ir_close(&b->ir);
    struct module *module = b->module;
    b->module = NULL;
    b->where = NULL;
    reject(b, "this builder has already been compiled");
    return module;
}
