#include "codegen/passes.h"

#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "config/targets.h"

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

static void register_other_hosts(void)
{
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializePowerPCTargetInfo();
    LLVMInitializePowerPCTarget();
    LLVMInitializePowerPCTargetMC();
    LLVMInitializePowerPCAsmPrinter();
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
    const struct host_machine *other = host_machine_named(target->name);
    if (other) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, register_other_hosts);
        return create_machine(other->triple, other->processor, "", LLVMCodeGenLevelDefault);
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

static struct hash processor;

static void hash_processor(void)
{
    char *texts[] = {LLVMGetHostCPUName(), LLVMGetHostCPUFeatures()};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        processor = hash_more(processor, texts[i], strlen(texts[i]));
        LLVMDisposeMessage(texts[i]);
    }
}

struct hash processor_hash(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hash_processor);
    return processor;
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
