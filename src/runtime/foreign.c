/* libffi: calls and callbacks whose signature is known only at run time, or passes aggregates. */
#include <ffi.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/host_abi.h"
#include "base/lasting.h"
#include "base/map.h"
#include "base/types.h"
#include "runtime/thread.h"

struct rille_callback {
    ffi_closure closure;
    void *pointer;
    const rille_type *result;
    rille_handler *handler;
    void *data;
};

/* Like types, descriptions are made once and kept. */
static struct lasting memory = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct map *descriptions;

/* It has no padding, since it is a key. */
struct call_shape {
    const rille_type *type;
    int fixed, split;
};

static ffi_type *describe_type(const rille_type *type)
{
    static ffi_type *const scalars[] = {
        [RILLE_BOOL] = &ffi_type_uint8,  [RILLE_I8] = &ffi_type_sint8,
        [RILLE_U8] = &ffi_type_uint8,    [RILLE_I16] = &ffi_type_sint16,
        [RILLE_U16] = &ffi_type_uint16,  [RILLE_I32] = &ffi_type_sint32,
        [RILLE_U32] = &ffi_type_uint32,  [RILLE_I64] = &ffi_type_sint64,
        [RILLE_U64] = &ffi_type_uint64,  [RILLE_F32] = &ffi_type_float,
        [RILLE_F64] = &ffi_type_double,  [RILLE_F16] = &ffi_type_uint16,
        [RILLE_BF16] = &ffi_type_uint16,
    };
    if (!type || !is_aggregate(type))
        return !type ? &ffi_type_void : is_address(type) ? &ffi_type_pointer : scalars[type->kind];
    int count = type->rank ? part_count(type) : type->field_count;
    ffi_type *described = NEW(&memory.arena, ffi_type);
    described->type = FFI_TYPE_STRUCT;
    described->elements = NEW_ARRAY(&memory.arena, ffi_type *, count + 1);
    for (int i = 0; i < count; i++)
        described->elements[i] = !type->rank ? describe_type(type->fields[i].type)
                                 : i         ? &ffi_type_sint64
                                             : &ffi_type_pointer;
    return described;
}

/* Sets bit n if the nth eight bytes of a small value hold anything but floats. */
static unsigned integer_words(const rille_type *type, size_t offset)
{
    unsigned words = type->kind == RILLE_ARRAY            ? 3
                     : has_fields(type) || is_float(type) ? 0
                                                          : 1U << offset / 8;
    for (int i = 0; type->kind == RILLE_STRUCT && i < type->field_count; i++)
        words |= integer_words(type->fields[i].type, offset + type->fields[i].offset);
    return words;
}

/* On x86-64, libffi 3.4 overwrites the first float argument when it puts a struct of integers and
 * then floats in the last integer register. This finds that struct, so that it can be passed as its
 * two halves, which is the same to the callee. -1 if there is none. */
static int struct_to_split(const rille_type *type)
{
    enum { INTEGER_REGISTERS = 6, FLOAT_REGISTERS = 8, LARGEST_IN_REGISTERS = 16 };
    int integers = type->element && type->element->size > LARGEST_IN_REGISTERS, floats = 0;
    for (int i = 0; i < type->field_count && FFI_DEFAULT_ABI == FFI_UNIX64; i++) {
        const rille_type *parameter = type->fields[i].type;
        if (parameter->size > LARGEST_IN_REGISTERS)
            continue;
        unsigned words = integer_words(parameter, 0);
        int needs_integers = __builtin_popcount(words),
            needs_floats = 1 + (parameter->size > 8) - needs_integers;
        if (integers + needs_integers > INTEGER_REGISTERS ||
            floats + needs_floats > FLOAT_REGISTERS)
            continue;
        if (words == 1 && needs_floats && integers == INTEGER_REGISTERS - 1)
            return i;
        integers += needs_integers;
        floats += needs_floats;
    }
    return -1;
}

static void *find_description(struct arena *arena, const void *data, rille_error **error)
{
    (void)error;
    const struct call_shape *shape = data;
    void **known = map_slot(arena, &descriptions, shape, sizeof *shape);
    if (*known)
        return *known;
    const rille_type *type = shape->type;
    int fixed = shape->fixed, split = shape->split;
    ffi_cif *cif = NEW(arena, ffi_cif);
    ffi_type **parameters = NEW_ARRAY(arena, ffi_type *, type->field_count + 1);
    unsigned count = 0;
    for (int i = 0; i < type->field_count; i++) {
        parameters[count++] = i == split ? &ffi_type_uint64 : describe_type(type->fields[i].type);
        if (i == split)
            parameters[count++] = &ffi_type_double;
    }
    fixed += split >= 0 && split < fixed;
    if (type->is_variadic)
        ffi_prep_cif_var(cif, FFI_DEFAULT_ABI, (unsigned)fixed, count, describe_type(type->element),
                         parameters);
    else
        ffi_prep_cif(cif, FFI_DEFAULT_ABI, count, describe_type(type->element), parameters);
    return *known = cif;
}

/* NULL if there is no memory. */
static ffi_cif *describe_call(const rille_type *type, int fixed, int split)
{
    return lasting_run(&memory, find_description, &(struct call_shape){type, fixed, split}, NULL);
}

void rille_runtime_call(const rille_type *type, int fixed, void *function, void **arguments,
                        void *result)
{
    int split = struct_to_split(type);
    ffi_cif *cif = describe_call(type, fixed, split);
    if (!cif) {
        rille_raise(RILLE_ERROR_MEMORY, "out of host memory");
        return;
    }
    /* libffi fills a whole word with a narrow result, and changes the list of arguments. */
    ffi_arg word = 0;
    void *copy[MOST_PARAMETERS + 1];
    uint64_t halves[2] = {0, 0};
    for (int i = 0, count = 0; i < type->field_count; i++) {
        copy[count++] =
            i == split ? memcpy(halves, arguments[i], type->fields[i].type->size) : arguments[i];
        if (i == split)
            copy[count++] = &halves[1];
    }
    bool is_narrow = type->element && type->element->size < sizeof word;
    ffi_call(cif, FFI_FN(function), is_narrow ? &word : result, copy);
    if (is_narrow)
        memcpy(result, &word, type->element->size);
}

static void run_handler(ffi_cif *cif, void *result, void **parameters, void *data)
{
    const rille_callback *callback = data;
    const rille_type *type = callback->result;
    if (type)
        memset(result, 0, is_aggregate(type) ? cif->rtype->size : sizeof(ffi_arg));
    callback->handler(callback->data, parameters, result);
}

rille_callback *rille_callback_new(const rille_type *type, rille_handler *handler, void *data,
                                   rille_error **error)
{
    if (!type || type->kind != RILLE_FUNCTION || type->is_variadic) {
        fail(error, RILLE_ERROR_ARGUMENT, "a callback needs a function type that is not variadic");
        return NULL;
    }
    void *pointer = NULL;
    ffi_cif *cif = describe_call(type, type->field_count, -1);
    rille_callback *callback = cif ? ffi_closure_alloc(sizeof *callback, &pointer) : NULL;
    if (!callback) {
        fail_memory(error);
        return NULL;
    }
    callback->pointer = pointer;
    callback->result = type->element;
    callback->handler = handler;
    callback->data = data;
    ffi_prep_closure_loc(&callback->closure, cif, run_handler, callback, pointer);
    return callback;
}

void *rille_callback_pointer(const rille_callback *callback)
{
    return callback->pointer;
}

void rille_callback_free(rille_callback *callback)
{
    if (callback)
        ffi_closure_free(callback);
}
