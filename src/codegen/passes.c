#include "codegen/passes.h"

#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdio.h>

#include "base/error.h"

static void register_targets(void)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
#if RILLE_CUDA
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
#endif
}

void start_llvm(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_targets);
}

static LLVMTargetMachineRef create_machine(const char *triple, const char *cpu,
                                           const char *features, LLVMCodeGenOptLevel level)
{
    LLVMTargetRef back_end = NULL;
    LLVMGetTargetFromTriple(triple, &back_end, NULL);
    return LLVMCreateTargetMachine(back_end, triple, cpu, features, level, LLVMRelocPIC,
                                   LLVMCodeModelSmall);
}

LLVMTargetMachineRef machine_new(const struct target *target, bool full)
{
    start_llvm();
    if (target->device == RILLE_DEVICE_CUDA) {
        char version[16];
        snprintf(version, sizeof version, "+ptx%d", target->ptx_version);
        return create_machine("nvptx64-nvidia-cuda", target->name, version,
                              full ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelNone);
    }
    char *triple = LLVMGetDefaultTargetTriple();
    char *cpu = LLVMGetHostCPUName();
    char *features = LLVMGetHostCPUFeatures();
    LLVMTargetMachineRef machine = create_machine(
        triple, cpu, features, full ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelNone);
    LLVMDisposeMessage(triple);
    LLVMDisposeMessage(cpu);
    LLVMDisposeMessage(features);
    return machine;
}

void aim_module(LLVMModuleRef module, LLVMTargetMachineRef machine)
{
    char *triple = LLVMGetTargetMachineTriple(machine);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetTarget(module, triple);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    LLVMDisposeMessage(triple);
}

bool llvm_succeeded(LLVMErrorRef result, rille_error **error)
{
    if (!result)
        return true;
    char *message = LLVMGetErrorMessage(result);
    fail(error, RILLE_ERROR_INTERNAL, "LLVM failed: %s", message);
    LLVMDisposeErrorMessage(message);
    return false;
}

bool run_passes(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *pipeline,
                rille_error **error)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetSLPVectorization(options, true);
    LLVMErrorRef result = LLVMRunPasses(module, pipeline, machine, options);
    LLVMDisposePassBuilderOptions(options);
    return llvm_succeeded(result, error);
}

bool run_function_passes(LLVMValueRef function, const char *pipeline, rille_error **error)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef result = LLVMRunPassesOnFunction(function, pipeline, NULL, options);
    LLVMDisposePassBuilderOptions(options);
    return llvm_succeeded(result, error);
}
