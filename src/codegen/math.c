#include "codegen/math.h"

#include <limits.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "codegen/module.h"

/* From cmake/math_library.cmake. */
extern const char built_in_math[];
extern const size_t built_in_math_size;

static const struct function {
    const char *name, *parameters;
    const char *intrinsic; /* for those that LLVM does exactly on every target */
} functions[] = {
    {"ceil", "x", "llvm.ceil"}, {"copysign", "xx", "llvm.copysign"}, {"floor", "x", "llvm.floor"},
    {"sqrt", "x", "llvm.sqrt"}, {"trunc", "x", "llvm.trunc"},        {"round", "x", "llvm.round"},
#define FUNCTION(name, parameters) {#name, #parameters, NULL},
#include "codegen/math_functions.def"
#undef FUNCTION
};

static const struct function *function_named(const char *name)
{
    for (int i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            return &functions[i];
    return NULL;
}

const char *math_parameters(const char *name)
{
    const struct function *function = function_named(name);
    return function ? function->parameters : NULL;
}

LLVMValueRef math_call(struct ir *ir, const char *name, LLVMValueRef x, LLVMValueRef y)
{
    const struct function *function = function_named(name);
    LLVMValueRef arguments[] = {x, y};
    unsigned count = y ? 2 : 1;
    if (function->intrinsic)
        return ir_intrinsic(ir, function->intrinsic, arguments, count);
    char symbol[32];
    snprintf(symbol, sizeof symbol, MATH_PREFIX "%s%s", name, LLVMTypeOf(x) == ir->f64 ? "" : "f");
    return ir_call_named(ir, symbol, MATH_ATTRIBUTES, LLVMTypeOf(x), arguments, count);
}

bool math_is_called(LLVMModuleRef module)
{
    EACH_FUNCTION (function, module)
        if (strncmp(ir_name(function), MATH_PREFIX, strlen(MATH_PREFIX)) == 0)
            return true;
    return false;
}

static struct {
    const char *bytes;
    size_t size;
    char path[PATH_MAX];
    struct hash hash;
} library;

static void find_library(void)
{
    const char *toolkit = getenv("CUDA_HOME");
    char *path = library.path, *complaint = NULL;
    snprintf(path, sizeof library.path, "%s/nvvm/libdevice/libdevice.10.bc",
             toolkit && *toolkit ? toolkit : "/usr/local/cuda");
    static LLVMMemoryBufferRef file; /* kept for good */
    bool installed = !LLVMCreateMemoryBufferWithContentsOfFile(path, &file, &complaint);
    LLVMDisposeMessage(complaint);
    library.bytes = installed ? LLVMGetBufferStart(file) : built_in_math;
    library.size = installed ? LLVMGetBufferSize(file) : built_in_math_size;
    library.hash = hash_more(library.hash, library.bytes, library.size);
    if (!installed)
        snprintf(path, sizeof library.path, "libclc");
}

struct hash math_library_hash(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_library);
    return library.hash;
}

const char *rille_math_library(void)
{
    math_library_hash();
    return library.path;
}

void math_call_c_library(LLVMModuleRef module)
{
    EACH_FUNCTION (function, module) {
        char name[32];
        if (strncmp(ir_name(function), MATH_PREFIX, strlen(MATH_PREFIX)) != 0)
            continue;
        snprintf(name, sizeof name, "%s", ir_name(function) + strlen(MATH_PREFIX));
        LLVMSetValueName2(function, name, strlen(name));
        /* Otherwise LLVM would rewrite it, as it does not in code that is run at once. */
        ir_add_attributes(function, LLVMAttributeFunctionIndex, "nobuiltin");
    }
}

bool math_link(LLVMModuleRef module, rille_error **error)
{
    math_library_hash();

    /* Read lazily, and offered with a linkage that takes only what is called. */
    LLVMModuleRef offered;
    LLVMMemoryBufferRef bitcode =
        LLVMCreateMemoryBufferWithMemoryRange(library.bytes, library.size, "math", false);
    if (LLVMGetBitcodeModuleInContext2(LLVMGetModuleContext(module), bitcode, &offered))
        return fail(error, RILLE_ERROR_INTERNAL,
                    "cannot read the CUDA toolkit's libdevice.10.bc; repair it, or point CUDA_HOME "
                    "at a folder without one to use the built-in math library");
    LLVMSetTarget(offered, LLVMGetTarget(module));
    LLVMSetModuleDataLayout(offered, LLVMGetModuleDataLayout(module));
    EACH_FUNCTION (function, offered)
        if (!LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage)
            LLVMSetLinkage(function, LLVMLinkOnceODRLinkage);
    if (LLVMLinkModules2(module, offered))
        return fail(error, RILLE_ERROR_INTERNAL, "cannot link the math library");
    EACH_FUNCTION (function, module)
        if (LLVMGetLinkage(function) == LLVMLinkOnceODRLinkage)
            LLVMSetLinkage(function, LLVMInternalLinkage);
    return true;
}
