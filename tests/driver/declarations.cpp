// It compiles only if what src/runtime/cuda/driver.h declares agrees with the toolkit's cuda.h.
// With this, it declares each symbol that the driver has, and does not rename old ones to new.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <type_traits>

#include "runtime/cuda/driver.h"

// Our handles are all `void *`, and our enums `int`.
template <typename Ours, typename Theirs> constexpr bool passes_for()
{
    using A = std::remove_cv_t<Ours>;
    using B = std::remove_cv_t<Theirs>;
    if constexpr (std::is_void_v<A> || std::is_void_v<B>)
        return std::is_void_v<A>;
    else if constexpr (std::is_pointer_v<A> || std::is_pointer_v<B>)
        return std::is_pointer_v<A> && std::is_pointer_v<B> &&
               passes_for<std::remove_pointer_t<A>, std::remove_pointer_t<B>>();
    else
        return sizeof(A) == sizeof(B) && std::is_class_v<A> == std::is_class_v<B> &&
               std::is_floating_point_v<A> == std::is_floating_point_v<B>;
}

template <typename... Ours, typename... Theirs>
constexpr bool agree(cu_result (*)(Ours...), CUresult (*)(Theirs...))
{
    return (passes_for<Ours, Theirs>() && ...);
}

#define CHECK_FUNCTION(name, symbol, ...)                                                          \
    static_assert(agree(decltype(cuda_driver::name){}, decltype(&symbol){}), #symbol);
CUDA_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_FAILURE(original, value, text) static_assert(original == value, #original);
CUDA_FAILURES(CHECK_FAILURE)
CUDA_POISONS(CHECK_FAILURE)

#define CHECK_FIELD(ours, field, theirs, original)                                                 \
    static_assert(offsetof(ours, field) == offsetof(theirs, original), #original);
CHECK_FIELD(cu_launch, grid, CUlaunchConfig, gridDimX)
CHECK_FIELD(cu_launch, block, CUlaunchConfig, blockDimX)
CHECK_FIELD(cu_launch, shared_bytes, CUlaunchConfig, sharedMemBytes)
CHECK_FIELD(cu_launch, stream, CUlaunchConfig, hStream)
CHECK_FIELD(cu_launch, attributes, CUlaunchConfig, attrs)
CHECK_FIELD(cu_launch, attribute_count, CUlaunchConfig, numAttrs)
CHECK_FIELD(cu_launch_attribute, id, CUlaunchAttribute, id)
CHECK_FIELD(cu_launch_attribute, flag, CUlaunchAttribute,
            value.programmaticStreamSerializationAllowed)
static_assert(sizeof(cu_launch_attribute) == sizeof(CUlaunchAttribute));

// Some constants are pointers, which no static assertion can compare.
int main()
{
    int wrong = 0;
#define CHECK_CONSTANT(name, value, original)                                                      \
    wrong += (uintptr_t)original != name && std::printf("%s is not %d\n", #original, name);
    CUDA_CONSTANTS(CHECK_CONSTANT)
    return wrong;
}
