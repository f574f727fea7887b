/* What the threads of a block have in common: shared memory, barriers and fences. */
#include "builder/builder.h"
#include "codegen/collectives.h"
#include "codegen/shared.h"

void rille_limit(rille_builder *b, rille_limit_kind what, int value)
{
    if (b->error)
        return;
    if ((unsigned)what >= LIMIT_KINDS || value < 1 ||
        (what == RILLE_MOST_THREADS && value > MOST_BLOCK_THREADS))
        reject(b, "%s: there is no such limit as %d", __func__, value);
    else
        b->module->plan->limits[what] = value;
}

void rille_assume_unique(rille_builder *b)
{
    if (!b->error)
        b->module->plan->is_vouched_for = true;
}

void rille_assume_commutative(rille_builder *b)
{
    if (!b->error)
        b->module->plan->commutes = true;
}

LLVMValueRef shared_address(rille_builder *b, int64_t offset, int64_t bytes)
{
    struct ir *ir = &b->ir;
    return ir_call_named(ir, SHARED_NAME, PURE_ATTRIBUTES, ir->pointer,
                         VALUES(ir_i32(ir, offset), ir_i32(ir, bytes)));
}

int64_t reserve_shared(rille_builder *b, double bytes)
{
    struct shared_layout *layout = &b->module->plan->shared;
    size_t offset = round_up(layout->size, SHARED_ALIGNMENT);
    if ((double)offset + bytes > MOST_SHARED) {
        reject(b, "shared arrays may take %d bytes in all, not %.0f", MOST_SHARED,
               (double)offset + bytes);
        return -1;
    }
    layout->size = offset + (size_t)bytes;
    if (layout->size <= MOST_DECLARED_SHARED)
        layout->declared = layout->size;
    return (int64_t)offset;
}

rille_value *rille_shared(rille_builder *b, const rille_type *array, const int64_t *shape)
{
    rille_value value = {0};
    double bytes = in_explicit_kernel(b, __func__, array && shape)
                       ? shape_array(b, __func__, array, shape, &value)
                       : -1;
    int64_t offset = bytes < 0 ? -1 : reserve_shared(b, bytes);
    if (offset < 0)
        return NULL;
    value.parts[0] = shared_address(b, offset, (int64_t)bytes);
    return keep_value(b, value);
}

static rille_value *as_size(rille_builder *b, rille_value *x)
{
    if (can_build(b, "rille_dynamic_shared", own(b, x)) && !is_integer(x->type))
        return reject(b, "rille_dynamic_shared: an offset or extent is an integer, not %s",
                      x->type->name);
    return rille_convert(b, TYPE(I64), x);
}

static rille_value *is_at_most(rille_builder *b, rille_value *size, rille_value *most)
{
    return rille_binary(b, RILLE_LE, rille_convert(b, TYPE(U64), size),
                        rille_convert(b, TYPE(U64), most));
}

rille_value *rille_dynamic_shared(rille_builder *b, const rille_type *array, rille_value *offset,
                                  rille_value *const *shape)
{
    if (!in_explicit_kernel(b, __func__, array && own(b, offset)))
        return NULL;
    if (array->kind != RILLE_ARRAY || array->is_strided || (!shape && array->rank > 1))
        return reject(b, "%s: it takes an array's type, and a shape if that has rows", __func__);
    struct ir *ir = &b->ir;
    b->module->plan->shared.is_dynamic = true;
    offset = as_size(b, offset);
    rille_value *total = as_size(
        b, scalar_value(b, TYPE(I32),
                        ir_call_named(ir, DYNAMIC_SIZE_NAME, PURE_ATTRIBUTES, ir->i32, NULL, 0)));
    rille_value *room = rille_binary(b, RILLE_SUB, total, offset);
    rille_value *bytes = rille_integer(b, TYPE(I64), (int64_t)array->element->size);
    rille_value *fits = is_at_most(b, offset, total), *extents[RILLE_MAX_RANK];
    for (int axis = 0; axis < array->rank; axis++) {
        extents[axis] =
            shape ? as_size(b, shape[axis]) : rille_binary_proven(b, RILLE_DIV, room, bytes);
        bytes = rille_binary(b, RILLE_MUL, bytes, extents[axis]);
        fits = rille_binary(b, RILLE_AND, fits,
                            is_at_most(b, extents[axis], rille_integer(b, TYPE(I64), MOST_SHARED)));
        fits = rille_binary(b, RILLE_AND, fits, is_at_most(b, bytes, room));
    }
    if (b->error)
        return NULL;
    add_check(b, fits->parts[0],
              (struct site){.kind = RILLE_ERROR_BOUNDS,
                            .texts = {"this view does not fit the ",
                                      " bytes of dynamic shared memory that the launch has given"},
                            .formats = {SHOW_SIGNED}},
              total->parts[0]);
    LLVMValueRef address =
        ir_element(ir, ir->i8, shared_address(b, DYNAMIC_OFFSET, 0), offset->parts[0]);
    check_multiple(b, offset->parts[0], array->element->alignment, "the offset of this view");

    rille_value *view = scalar_value(b, array, address);
    for (int axis = 0; view && axis < array->rank; axis++)
        view->parts[1 + axis] = extents[axis]->parts[0];
    return view;
}

void note_access(rille_builder *b, LLVMValueRef address, size_t size, enum access_kind kind,
                 rille_label label)
{
    if (b->options.values[OPTION_RACECHECK] != RACECHECK_ON || b->error || is_host(b))
        return;
    struct ir *ir = &b->ir;
    const char *text = arena_format(&b->arena, "this %s an element of %s%s%s that ",
                                    kind == ACCESS_READ    ? "reads"
                                    : kind == ACCESS_WRITE ? "writes"
                                                           : "updates",
                                    label.name ? "'" : "shared memory",
                                    label.name ? label.name : "", label.name ? "'" : "");
    struct fault fault;
    if (add_site(b,
                 (struct site){.kind = RILLE_ERROR_RACE,
                               .texts = {allocated(b, (void *)text)},
                               .formats = {SHOW_HAZARD}},
                 &fault))
        ir_call_named(
            ir, ACCESS_NAME, "nounwind", ir->nothing,
            VALUES(address, ir_i32(ir, (int64_t)size), ir_i32(ir, kind), ir_i32(ir, fault.site)));
}

static void guard_barrier(rille_builder *b)
{
    struct site site = {.kind = RILLE_ERROR_BARRIER,
                        .texts = {"only part of the block reaches this barrier; every thread must, "
                                  "so move it out of the branch, and do not return before it"}};
    if (b->options.values[OPTION_CHECKS] != CHECKS_ON)
        return;
    add_check(
        b, LLVMBuildExtractValue(b->ir.at, collective_guard(&b->ir, GUARD_WARP_AT_BARRIER), 1, ""),
        site, NULL);
    add_check(b, LLVMBuildExtractValue(b->ir.at, collective_guard(&b->ir, GUARD_BARRIER), 1, ""),
              site, NULL);
}

void rille_barrier(rille_builder *b)
{
    if (!in_explicit_kernel(b, __func__, true))
        return;
    guard_barrier(b);
    ir_intrinsic(&b->ir, BARRIER_NAME, VALUES(ir_i32(&b->ir, 0)));
}

rille_value *rille_barrier_count(rille_builder *b, rille_value *condition)
{
    if (!in_explicit_kernel(b, __func__, own(b, condition)) ||
        !is_condition(b, __func__, condition))
        return NULL;
    guard_barrier(b);
    return scalar_value(b, TYPE(I32),
                        ir_intrinsic(&b->ir, COUNTING_BARRIER_NAME,
                                     VALUES(ir_i32(&b->ir, 0), condition->parts[0])));
}

void rille_fence(rille_builder *b, rille_scope scope)
{
    static const char *const names[] = {[RILLE_BLOCK_SCOPE] = "llvm.nvvm.membar.cta",
                                        [RILLE_DEVICE_SCOPE] = "llvm.nvvm.membar.gl",
                                        [RILLE_SYSTEM_SCOPE] = "llvm.nvvm.membar.sys"};
    if (!can_build(b, __func__, true))
        return;
    if ((unsigned)scope >= COUNT_OF(names))
        reject(b, "%s: there is no scope %d", __func__, scope);
    else if (is_host(b))
        LLVMBuildFence(b->ir.at, LLVMAtomicOrderingSequentiallyConsistent, false, "");
    else
        ir_intrinsic(&b->ir, names[scope], NULL, 0);
}
