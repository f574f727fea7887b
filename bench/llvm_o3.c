/* The peer for host compile time: LLVM's default<O3> and code generation, and nothing else. */
#include <llvm-c/Core.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static LLVMTargetMachineRef host_machine(void)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMTargetRef target = NULL;
    const char *triple = LLVMGetDefaultTargetTriple();
    LLVMGetTargetFromTriple(triple, &target, NULL);
    return LLVMCreateTargetMachine(target, triple, LLVMGetHostCPUName(), LLVMGetHostCPUFeatures(),
                                   LLVMCodeGenLevelAggressive, LLVMRelocPIC, LLVMCodeModelSmall);
}

/* Parsing is not timed, and the peer is spared the line tables that rille makes. */
double time_o3(const char *ir)
{
    static LLVMTargetMachineRef machine;
    machine = machine ? machine : host_machine();
    LLVMContextRef context = LLVMContextCreate();
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(ir, strlen(ir), "", 1), object;
    LLVMModuleRef module;
    if (LLVMParseIRInContext2(context, text, &module, NULL))
        return -1;
    LLVMStripModuleDebugInfo(module);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetSLPVectorization(options, 1);

    double start = now();
    LLVMRunPasses(module, "default<O3>", machine, options);
    LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, NULL, &object);
    double taken = now() - start;

    LLVMDisposePassBuilderOptions(options);
    LLVMDisposeMemoryBuffer(object);
    LLVMDisposeMemoryBuffer(text);
    LLVMContextDispose(context);
    return taken;
}
