/* Indexing, with its bounds checks. */
#include <stdio.h>

#include "builder/builder.h"

static bool is_array(rille_builder *b, const char *call, const rille_value *value)
{
    if (value->type->kind != RILLE_ARRAY)
        reject(b, "%s: %s is not an array", call, value->type->name);
    return !b->error;
}

rille_value *rille_length(rille_builder *b, rille_value *array)
{
    if (!can_build(b, __func__, array) || !is_array(b, __func__, array))
        return NULL;
    return scalar_value(b, TYPE(I64), array->parts[1]);
}

static bool wants_bounds_check(rille_builder *b, const rille_value *array, const rille_value *index,
                               rille_label label, struct fault *fault)
{
    char ending[32] = ")";
    if (label.depth || array->type->rank > 1)
        snprintf(ending, sizeof ending, " in dimension %d)", label.depth + 1);
    const char *middle =
        label.name ? arena_format(&b->arena, " is out of bounds for '%s' (length ", label.name)
                   : " is out of bounds for an array (length ";
    enum value_format format = is_float(index->type)    ? SHOW_FLOAT
                               : is_signed(index->type) ? SHOW_SIGNED
                                                        : SHOW_UNSIGNED;
    struct site site = {.kind = RILLE_ERROR_BOUNDS,
                        .texts = {"index ", middle, ending},
                        .formats = {format, SHOW_SIGNED}};
    return allocated(b, (void *)middle) && wants_check(b, site, fault);
}

/* The index as an i64, in a block that is reached only if it is in bounds. */
static LLVMValueRef checked_index(rille_builder *b, const rille_value *array,
                                  const rille_value *index, rille_label label)
{
    struct ir *ir = &b->ir;
    struct fault_exit *exit = &b->block->function->exit;
    LLVMValueRef value = index->parts[0], length = array->parts[1];
    struct fault fault = {.values = {NULL, length}};
    bool checked = wants_bounds_check(b, array, index, label, &fault);
    if (is_integer(index->type)) {
        fault.values[0] = LLVMBuildIntCast2(ir->at, value, ir->i64, is_signed(index->type), "");
        if (checked)
            guard_bounds(ir, exit, fault);
        return fault.values[0];
    }
    if (checked) {
        LLVMValueRef end = LLVMBuildSIToFP(ir->at, length, ir->f64, "");
        LLVMValueRef within = LLVMBuildAnd(
            ir->at, LLVMBuildFCmp(ir->at, LLVMRealOGE, value, LLVMConstNull(ir->f64), ""),
            LLVMBuildFCmp(ir->at, LLVMRealOLT, value, end, ""), "");
        fault.values[0] = LLVMBuildBitCast(ir->at, value, ir->i64, "");
        guard_check(ir, exit, within, fault);
    }
    return LLVMBuildFPToSI(ir->at, value, ir->i64, "");
}

static LLVMValueRef address_of(rille_builder *b, const char *call, rille_value *array,
                               rille_value *index, rille_label label)
{
    if (!is_array(b, call, array))
        return NULL;
    if (!is_integer(index->type) && index->type->kind != RILLE_F64)
        return reject(b, "%s: an index is an integer or an f64, not %s", call, index->type->name);
    LLVMValueRef offset = checked_index(b, array, index, label);
    for (int axis = 1; axis < array->type->rank; axis++)
        offset = LLVMBuildNSWMul(b->ir.at, offset, array->parts[1 + axis], "");
    return ir_element(&b->ir, ir_memory_type(&b->ir, array->type->element), array->parts[0],
                           offset);
}

rille_value *rille_index(rille_builder *b, rille_value *array, rille_value *index,
                         rille_label label)
{
    if (!can_build(b, __func__, array && index))
        return NULL;
    LLVMValueRef address = address_of(b, __func__, array, index, label);
    if (!address || b->error)
        return NULL;
    const rille_type *type = array->type;
    if (type->rank == 1)
        return scalar_value(b, type->element, ir_load(&b->ir, type->element, address));
    const rille_type *row_type = rille_array_type(type->element, type->rank - 1, &b->error);
    rille_value *row = row_type ? scalar_value(b, row_type, address) : NULL;
    for (int axis = 1; row && axis < type->rank; axis++)
        row->parts[axis] = array->parts[1 + axis];
    return row;
}

void rille_store(rille_builder *b, rille_value *array, rille_value *index, rille_value *value,
                 rille_label label)
{
    if (!can_build(b, __func__, array && index && value))
        return;
    if (array->type->rank != 1 || array->type->element != value->type) {
        reject(b, "%s: %s is not an element of %s", __func__, value->type->name, array->type->name);
        return;
    }
    LLVMValueRef address = address_of(b, __func__, array, index, label);
    if (address)
        ir_store(&b->ir, value->type, address, value->parts[0]);
}
