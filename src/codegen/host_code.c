#include "codegen/host_code.h"

#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <llvm-c/ExecutionEngine.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "codegen/math.h"
#include "codegen/passes.h"
#include "codegen/perf_map.h"

struct linker {
    pthread_mutex_t lock;
    LLVMOrcLLJITRef jit;
    LLVMErrorRef failure; /* a failed lookup says only that it failed; this says why */
};

struct host_code {
    struct linker *linker;
    LLVMOrcResourceTrackerRef tracker;
};

static void keep_failure(void *data, LLVMErrorRef failure)
{
    struct linker *linker = data;
    if (linker->failure)
        LLVMConsumeError(failure);
    else
        linker->failure = failure;
}

/* Looks from here, and not from the program, which need not have linked the C math library. */
static LLVMErrorRef find_library_symbols(LLVMOrcDefinitionGeneratorRef generator, void *data,
                                         LLVMOrcLookupStateRef *state, LLVMOrcLookupKind kind,
                                         LLVMOrcJITDylibRef library,
                                         LLVMOrcJITDylibLookupFlags flags, LLVMOrcCLookupSet wanted,
                                         size_t count)
{
    (void)generator, (void)data, (void)state, (void)kind, (void)flags;
    for (size_t i = 0; i < count; i++) {
        const char *name = LLVMOrcSymbolStringPoolEntryStr(wanted[i].Name);
        if (strncmp(name, MATH_PREFIX, strlen(MATH_PREFIX)) == 0)
            name += strlen(MATH_PREFIX);
        void *address = dlsym(RTLD_DEFAULT, name);
        if (!address)
            continue;
        LLVMOrcRetainSymbolStringPoolEntry(wanted[i].Name);
        LLVMOrcCSymbolMapPair symbol = {
            wanted[i].Name, {(uintptr_t)address, {LLVMJITSymbolGenericFlagsExported, 0}}};
        LLVMErrorRef failure = LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(&symbol, 1));
        if (failure)
            return failure;
    }
    return NULL;
}

/* The older of ORC's two linkers, because it can tell gdb of code without an exported symbol. Each
 * object gets one mapping, since its sections must be within 2 GB of each other. */
static LLVMOrcObjectLayerRef make_layer(void *data, LLVMOrcExecutionSessionRef session,
                                        const char *triple)
{
    (void)data, (void)triple;
    LLVMOrcObjectLayerRef layer =
        LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManagerReserveAlloc(session, true);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer,
                                                            LLVMCreateGDBRegistrationListener());
    return layer;
}

struct linker *linker_new(rille_error **error)
{
    struct linker *linker = calloc(1, sizeof *linker);
    if (!linker) {
        fail_memory(error);
        return NULL;
    }
    start_llvm();
    LLVMOrcLLJITBuilderRef options = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(options, make_layer, NULL);
    if (!llvm_succeeded(LLVMOrcCreateLLJIT(&linker->jit, options), error)) {
        free(linker);
        return NULL;
    }
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(linker->jit),
                                            keep_failure, linker);
    LLVMOrcJITDylibAddGenerator(
        LLVMOrcLLJITGetMainJITDylib(linker->jit),
        LLVMOrcCreateCustomCAPIDefinitionGenerator(find_library_symbols, NULL, NULL));
    return linker;
}

void linker_free(struct linker *linker)
{
    if (!linker)
        return;
    llvm_succeeded(LLVMOrcDisposeLLJIT(linker->jit), NULL);
    llvm_succeeded(linker->failure, NULL);
    free(linker);
}

/* The linker leaves the table of imported addresses out of the size of an object's mapping, and
 * would put it anywhere. One byte of data gets a page there, with room for 500 imports. */
void host_code_prepare(LLVMModuleRef module)
{
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetModuleContext(module));
    LLVMValueRef data = LLVMAddGlobal(module, byte, "");
    LLVMSetLinkage(data, LLVMPrivateLinkage);
    LLVMSetInitializer(data, LLVMConstNull(byte));
}

static void *look_up(struct linker *linker, const char *symbol, rille_error **error)
{
    LLVMOrcExecutorAddress address = 0;
    LLVMErrorRef failure = LLVMOrcLLJITLookup(linker->jit, &address, symbol);
    if (failure && linker->failure) {
        LLVMConsumeError(failure);
        failure = linker->failure;
        linker->failure = NULL;
    }
    return llvm_succeeded(failure, error) ? (void *)(uintptr_t)address : NULL;
}

struct host_code *host_code_new(struct linker *linker, LLVMMemoryBufferRef object,
                                const char *symbol, bool for_perf, void **address,
                                rille_error **error)
{
    struct host_code *code = malloc(sizeof *code);
    if (!code) {
        LLVMDisposeMemoryBuffer(object);
        fail_memory(error);
        return NULL;
    }
    code->linker = linker;
    pthread_mutex_lock(&linker->lock);
    code->tracker = LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(linker->jit));
    LLVMMemoryBufferRef copy =
        for_perf ? LLVMCreateMemoryBufferWithMemoryRangeCopy(LLVMGetBufferStart(object),
                                                             LLVMGetBufferSize(object), "")
                 : NULL;
    bool is_loaded =
        llvm_succeeded(LLVMOrcLLJITAddObjectFileWithRT(linker->jit, code->tracker, object),
                       error) &&
        (*address = look_up(linker, symbol, error)) &&
        (!copy || perf_map_add(copy, symbol, *address, error));
    pthread_mutex_unlock(&linker->lock);
    LLVMDisposeMemoryBuffer(copy);
    if (is_loaded)
        return code;
    host_code_free(code);
    return NULL;
}

void *host_code_find(struct host_code *code, const char *symbol, rille_error **error)
{
    pthread_mutex_lock(&code->linker->lock);
    void *address = look_up(code->linker, symbol, error);
    pthread_mutex_unlock(&code->linker->lock);
    return address;
}

void host_code_free(struct host_code *code)
{
    if (!code)
        return;
    pthread_mutex_lock(&code->linker->lock);
    llvm_succeeded(LLVMOrcResourceTrackerRemove(code->tracker), NULL);
    LLVMOrcReleaseResourceTracker(code->tracker);
    LLVMOrcSymbolStringPoolClearDeadEntries(LLVMOrcExecutionSessionGetSymbolStringPool(
        LLVMOrcLLJITGetExecutionSession(code->linker->jit)));
    pthread_mutex_unlock(&code->linker->lock);
    free(code);
}
