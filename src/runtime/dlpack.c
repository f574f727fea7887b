/* Arrays as DLPack's tensors, and back. */
#include <dlpack/dlpack.h>

#include "base/error.h"
#include "runtime/array.h"

enum { DLPACK_BOOL = 6 }; /* which is newer than some headers */

static int code_of(const rille_type *type)
{
    return type->kind == RILLE_BOOL   ? DLPACK_BOOL
           : type->kind == RILLE_BF16 ? kDLBfloat
           : is_complex(type)         ? kDLComplex
           : is_signed(type)          ? kDLInt
           : is_integer(type)         ? kDLUInt
           : is_real(type)            ? kDLFloat
                                      : -1;
}

static const rille_type *type_for(DLDataType wanted)
{
    for (rille_kind kind = 0; kind <= RILLE_C128; kind++) {
        const rille_type *type = rille_scalar_type(kind);
        if (type && code_of(type) == wanted.code && bits_of(type) == wanted.bits &&
            wanted.lanes == 1)
            return type;
    }
    return NULL;
}

static void delete_tensor(void *owner)
{
    DLManagedTensor *tensor = owner;
    if (tensor->deleter)
        tensor->deleter(tensor);
}

static bool can_take(const rille_stream *stream, const DLTensor *tensor, rille_error **error)
{
    DLDeviceType kind = tensor->device.device_type;
    if (!type_for(tensor->dtype))
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "rille has no type like this tensor's, of code %d with %d bits and %d lanes",
                    tensor->dtype.code, tensor->dtype.bits, tensor->dtype.lanes);
    if (kind != kDLCPU && kind != kDLCUDA && kind != kDLCUDAHost && kind != kDLCUDAManaged)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "this tensor is on a device of kind %d, which is neither the CPU nor CUDA's",
                    (int)kind);
    return kind != kDLCUDA || tensor->device.device_id == stream->device->number ||
           fail(error, RILLE_ERROR_MISMATCH, "this tensor is on GPU %d, but the stream is on %s",
                tensor->device.device_id, device_word(stream->device));
}

rille_array *rille_array_from_dlpack(rille_stream *stream, DLManagedTensor *managed,
                                     rille_error **error)
{
    static const int64_t one = 1;
    if (!managed) {
        fail(error, RILLE_ERROR_ARGUMENT, "the tensor is a null pointer");
        return NULL;
    }
    const DLTensor *tensor = &managed->dl_tensor;
    rille_foreign_array foreign = {type_for(tensor->dtype),
                                   tensor->ndim ? tensor->ndim : 1,
                                   tensor->ndim ? tensor->shape : &one,
                                   tensor->ndim ? tensor->strides : NULL,
                                   (void *)((uintptr_t)tensor->data + tensor->byte_offset),
                                   delete_tensor,
                                   managed};
    return can_take(stream, tensor, error) ? rille_array_adopt(stream, &foreign, error) : NULL;
}

struct given {
    DLManagedTensor tensor;
    int64_t shape[RILLE_MAX_RANK], strides[RILLE_MAX_RANK];
};

static void take_back(DLManagedTensor *tensor)
{
    buffer_unpin(tensor->manager_ctx);
    free(tensor);
}

static DLDevice place_of(const struct rille_buffer *buffer)
{
    return buffer->device->host_addressable || buffer->kind == BUFFER_STAGED ||
                   buffer->kind == BUFFER_PINNED
               ? (DLDevice){kDLCPU, 0}
               : (DLDevice){kDLCUDA, buffer->device->number};
}

DLManagedTensor *rille_array_to_dlpack(const rille_array *array, rille_stream *consumer,
                                       rille_error **error)
{
    const rille_type *element = array->type->element;
    if (code_of(element) < 0 || !array->buffer) {
        fail(error, RILLE_ERROR_ARGUMENT, "DLPack takes an array of numbers or booleans, not of %s",
             element->name);
        return NULL;
    }
    DLDevice place = place_of(array->buffer);
    if (consumer && place.device_type == kDLCUDA ? !rille_array_address(array, consumer, error)
                                                 : !rille_array_flush((rille_array *)array, error))
        return NULL;
    struct given *given = malloc(sizeof *given);
    if (!given) {
        fail_memory(error);
        return NULL;
    }
    for (int axis = 0; axis < array->type->rank; axis++) {
        given->shape[axis] = array->shape[axis];
        given->strides[axis] = rille_array_stride(array, axis);
    }
    given->tensor = (DLManagedTensor){
        .dl_tensor = {.data = home_of(array->buffer) + array->offset,
                      .device = place,
                      .ndim = array->type->rank,
                      .dtype = {(uint8_t)code_of(element), (uint8_t)bits_of(element), 1},
                      .shape = given->shape,
                      .strides = given->strides},
        .manager_ctx = array->buffer,
        .deleter = take_back};
    buffer_share(array->buffer);
    buffer_pin(array->buffer);
    return &given->tensor;
}
