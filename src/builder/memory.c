/* Memory: indexing arrays and pointers, with their checks, and structs. */
#include <stdio.h>

#include "builder/builder.h"

enum { MOST_KERNEL_SCRATCH = 1 << 17, MOST_HOST_SCRATCH = 1 << 22 };

static bool is_array(rille_builder *b, const char *call, const rille_value *value)
{
    if (value->type->kind != RILLE_ARRAY)
        reject(b, "%s: %s is not an array", call, value->type->name);
    return !b->error;
}

bool is_plain(rille_builder *b, const char *user, const rille_type *type)
{
    if (type->is_strided)
        reject(b,
               "%s needs a plain array, not a %s, which has strides; use a copy, as from Lua's "
               "a:convert()",
               user, type->name);
    return !b->error;
}

rille_value *rille_length(rille_builder *b, rille_value *array)
{
    if (!can_build(b, __func__, own(b, array)) || !is_array(b, __func__, array))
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

static void check_pointer(rille_builder *b, const rille_value *pointer, rille_label label)
{
    check_not_null(b, pointer, RILLE_ERROR_NULL_POINTER, "attempt to dereference ", label,
                   ", which is a null pointer");
}

static LLVMValueRef address_of(rille_builder *b, const char *call, rille_value *array,
                               rille_value *index, rille_label label)
{
    bool is_pointer = array->type->kind == RILLE_POINTER && array->type->element;
    if (!is_pointer && !is_array(b, call, array))
        return NULL;
    if (!is_integer(index->type) && index->type->kind != RILLE_F64)
        return reject(b, "%s: an index is an integer or an f64, not %s", call, index->type->name);
    if (is_pointer) {
        check_pointer(b, array, label);
        index = rille_convert(b, TYPE(I64), index);
        return index ? LLVMBuildGEP2(b->ir.at, ir_memory_type(&b->ir, array->type->element),
                                     array->parts[0], index->parts, 1, "")
                     : NULL;
    }
    LLVMValueRef offset = checked_index(b, array, index, label);
    if (array->type->is_strided)
        offset = LLVMBuildNSWMul(b->ir.at, offset, array->parts[1 + array->type->rank], "");
    for (int axis = 1; axis < array->type->rank && !array->type->is_strided; axis++)
        offset = LLVMBuildNSWMul(b->ir.at, offset, array->parts[1 + axis], "");
    return ir_element(&b->ir, ir_memory_type(&b->ir, array->type->element), array->parts[0],
                      offset);
}

/* Padding is never written, so it must not count as read. */
static void note_read(rille_builder *b, LLVMValueRef address, const rille_type *type,
                      rille_label label)
{
    if (type->kind != RILLE_STRUCT)
        note_access(b, address, type->size, ACCESS_READ, label);
    else if (b->options.values[OPTION_RACECHECK] == RACECHECK_ON)
        for (const rille_field *field = type->fields; field < type->fields + type->field_count;
             field++)
            note_read(b, ir_offset(&b->ir, address, field->offset), field->type, label);
}

rille_value *rille_index(rille_builder *b, rille_value *array, rille_value *index,
                         rille_label label)
{
    if (!can_build(b, __func__, own(b, array) && own(b, index)))
        return NULL;
    LLVMValueRef address = address_of(b, __func__, array, index, label);
    if (!address || b->error)
        return NULL;
    const rille_type *type = array->type;
    if (type->rank <= 1) {
        note_read(b, address, type->element, label);
        return scalar_value(b, type->element, ir_load(&b->ir, type->element, address));
    }
    const rille_type *row_type = row_type_of(type, &b->error);
    rille_value *row = row_type ? scalar_value(b, row_type, address) : NULL;
    for (int part = 1; row && part < part_count(row_type); part++)
        row->parts[part] = array->parts[part + (part < type->rank ? 1 : 2)];
    return row;
}

void rille_store(rille_builder *b, rille_value *array, rille_value *index, rille_value *value,
                 rille_label label)
{
    if (!can_build(b, __func__, own(b, array) && own(b, index) && own(b, value)))
        return;
    if (array->type->rank > 1 || array->type->element != value->type) {
        reject(b, "%s: %s is not an element of %s", __func__, value->type->name, array->type->name);
        return;
    }
    LLVMValueRef address = address_of(b, __func__, array, index, label);
    if (!address)
        return;
    note_access(b, address, value->type->size, ACCESS_WRITE, label);
    ir_store(&b->ir, value->type, address, value->parts[0]);
}

/* NULL after an error. */
static LLVMValueRef vector_address(rille_builder *b, const char *call, rille_value *array,
                                   rille_value *index, int count, enum access_kind kind,
                                   rille_label label)
{
    const rille_type *element = array->type->element;
    if (!is_plain(b, "a vector", array->type))
        return NULL;
    if (array->type->rank > 1 || !element || !is_real(element))
        return reject(b, "%s: the elements of %s are not real numbers", call, array->type->name);
    size_t bytes = (size_t)count * element->size;
    if (count < 2 || count & (count - 1) || bytes > WIDEST_ACCESS)
        return reject(b, "a vector has 2, 4, 8 or 16 elements and at most %d bytes, not %d of %s",
                      WIDEST_ACCESS, count, element->name);
    LLVMValueRef address = address_of(b, call, array, index, label);
    rille_value *last = address
                            ? rille_binary(b, RILLE_ADD, rille_convert_proven(b, TYPE(I64), index),
                                           rille_integer(b, TYPE(I64), count - 1))
                            : NULL;
    if (!last || !address_of(b, call, array, last, label))
        return NULL;
    check_multiple(b, LLVMBuildPtrToInt(b->ir.at, address, b->ir.i64, ""), bytes,
                   "the place of this vector");
    note_access(b, address, bytes, kind, label);
    return address;
}

void rille_load_vector(rille_builder *b, rille_value *array, rille_value *index,
                       rille_value **values, int count, rille_label label)
{
    struct ir *ir = &b->ir;
    for (int i = 0; values && i < count; i++)
        values[i] = NULL;
    LLVMValueRef address =
        can_build(b, __func__, own(b, array) && own(b, index) && values)
            ? vector_address(b, __func__, array, index, count, ACCESS_READ, label)
            : NULL;
    if (!address)
        return;
    const rille_type *element = array->type->element;
    LLVMValueRef vector =
        LLVMBuildLoad2(ir->at, LLVMVectorType(ir_type(ir, element), (unsigned)count), address, "");
    LLVMSetAlignment(vector, (unsigned)element->size * (unsigned)count);
    for (int i = 0; i < count; i++)
        values[i] =
            scalar_value(b, element, LLVMBuildExtractElement(ir->at, vector, ir_i32(ir, i), ""));
}

void rille_store_vector(rille_builder *b, rille_value *array, rille_value *index,
                        rille_value *const *values, int count, rille_label label)
{
    struct ir *ir = &b->ir;
    LLVMValueRef address =
        can_build(b, __func__,
                  own(b, array) && own(b, index) && values && own_all(b, values, count))
            ? vector_address(b, __func__, array, index, count, ACCESS_WRITE, label)
            : NULL;
    if (!address)
        return;
    const rille_type *element = array->type->element;
    LLVMValueRef vector = LLVMGetPoison(LLVMVectorType(ir_type(ir, element), (unsigned)count));
    for (int i = 0; i < count; i++) {
        if (rille_type_of(values[i]) != element) {
            reject(b, "%s: value %d is not %s", __func__, i + 1, element->name);
            return;
        }
        vector = LLVMBuildInsertElement(ir->at, vector, values[i]->parts[0], ir_i32(ir, i), "");
    }
    LLVMSetAlignment(LLVMBuildStore(ir->at, vector, address),
                     (unsigned)element->size * (unsigned)count);
}

static rille_value *checked_pointer(rille_builder *b, const rille_type *element,
                                    LLVMValueRef address)
{
    const rille_type *type =
        address && !b->error ? made_type(b, rille_pointer_type(element, NULL)) : NULL;
    rille_value *pointer = type ? scalar_value(b, type, address) : NULL;
    if (pointer)
        pointer->is_checked = true;
    return pointer;
}

rille_value *rille_element_address(rille_builder *b, rille_value *array, rille_value *index,
                                   rille_label label)
{
    if (!can_build(b, __func__, own(b, array) && own(b, index)))
        return NULL;
    return checked_pointer(b, array->type->element, address_of(b, __func__, array, index, label));
}

static const rille_field *field_of(rille_builder *b, const char *call, const rille_type *type,
                                   int field)
{
    if (!type || !has_fields(type) || field < 0 || field >= type->field_count)
        return reject(b, "%s: %s has no field %d", call, type ? type->name : "this", field);
    return &type->fields[field];
}

rille_value *rille_field_address(rille_builder *b, rille_value *pointer, int field,
                                 rille_label label)
{
    if (!can_build(b, __func__, own(b, pointer)))
        return NULL;
    const rille_field *found = field_of(
        b, __func__, pointer->type->kind == RILLE_POINTER ? pointer->type->element : NULL, field);
    if (!found)
        return NULL;
    check_pointer(b, pointer, label);
    return checked_pointer(b, found->type, ir_offset(&b->ir, pointer->parts[0], found->offset));
}

rille_value *rille_field_value(rille_builder *b, rille_value *value, int field)
{
    const rille_field *found =
        can_build(b, __func__, own(b, value)) ? field_of(b, __func__, value->type, field) : NULL;
    if (!found)
        return NULL;
    LLVMValueRef stored = LLVMBuildExtractValue(b->ir.at, value->parts[0], (unsigned)field, "");
    return scalar_value(b, found->type, ir_from_memory(&b->ir, found->type, stored));
}

rille_value *rille_struct(rille_builder *b, const rille_type *type, rille_value *const *fields)
{
    if (!can_build(b, __func__, type && fields && own_all(b, fields, type->field_count)) ||
        !field_of(b, __func__, type, 0))
        return NULL;
    LLVMValueRef whole = LLVMGetPoison(ir_type(&b->ir, type));
    for (int i = 0; i < type->field_count; i++) {
        const rille_field *field = &type->fields[i];
        if (rille_type_of(fields[i]) != field->type)
            return reject(b, "%s: the field '%s' must be %s", __func__, field->name,
                          field->type->name);
        whole = LLVMBuildInsertValue(b->ir.at, whole,
                                     ir_to_memory(&b->ir, field->type, fields[i]->parts[0]),
                                     (unsigned)i, "");
    }
    return scalar_value(b, type, whole);
}

void store_value(rille_builder *b, LLVMValueRef address, const rille_value *value)
{
    if (value->type->kind != RILLE_ARRAY)
        ir_store(&b->ir, value->type, address, value->parts[0]);
    for (int part = 0; value->type->rank && part < part_count(value->type); part++)
        LLVMBuildStore(b->ir.at, value->parts[part],
                       ir_offset(&b->ir, address, (size_t)part * SLOT_BYTES));
}

double shape_array(rille_builder *b, const char *call, const rille_type *array,
                   const int64_t *shape, rille_value *value)
{
    *value = (rille_value){.type = array};
    double bytes =
        is_array(b, call, value) && is_plain(b, call, array) ? (double)array->element->size : -1;
    for (int axis = 0; axis < array->rank; axis++) {
        if (shape[axis] < 0)
            reject(b, "an array cannot have a negative size");
        bytes *= (double)shape[axis];
        value->parts[1 + axis] = ir_i64(&b->ir, shape[axis]);
    }
    return b->error ? -1 : bytes;
}

bool reserve_scratch(rille_builder *b, double bytes)
{
    size_t *total = &b->module->plan->scratch_bytes,
           most = is_host(b) ? MOST_HOST_SCRATCH : MOST_KERNEL_SCRATCH;
    if (bytes + (double)*total > (double)most)
        return reject(
            b, "scratch arrays may take %zu bytes in all, not %.0f; use an array from outside",
            most, bytes + (double)*total);
    *total += (size_t)bytes;
    return true;
}

rille_value *rille_scratch(rille_builder *b, const rille_type *array, const int64_t *shape)
{
    struct ir *ir = &b->ir;
    rille_value value = {0};
    double bytes = can_build(b, __func__, array && shape)
                       ? shape_array(b, __func__, array, shape, &value)
                       : -1;
    if (bytes < 0 || !reserve_scratch(b, bytes))
        return NULL;
    b->block->function->has_scratch = true;
    if (is_host(b) && b->module->plan->scratch_bytes > SMALL_FRAME)
        ir_add_attributes(b->block->function->llvm, LLVMAttributeFunctionIndex, "noinline");
    value.parts[0] = ir_local(ir, LLVMArrayType2(ir->i8, (uint64_t)bytes));
    LLVMSetAlignment(value.parts[0], WIDEST_ACCESS);
    LLVMBuildMemSet(ir->at, value.parts[0], LLVMConstNull(ir->i8), ir_i64(ir, (int64_t)bytes),
                    WIDEST_ACCESS);
    return keep_value(b, value);
}

rille_value *rille_address(rille_builder *b, const rille_type *type, const void *address)
{
    if (!type || !is_address(type))
        return reject(b, "%s: the type is not a pointer", __func__);
    if (b->error)
        return NULL;
    b->module->plan->has_addresses |= address != NULL;
    return scalar_value(b, type, ir_address(&b->ir, address));
}
