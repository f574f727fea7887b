/* A library as PTX that keeps its own names and parameters. */
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "codegen/emulation.h"
#include "codegen/inlining.h"
#include "codegen/math.h"
#include "codegen/passes.h"
#include "codegen/ptx.h"
#include "intake/foreign.h"

struct compiling {
    const struct target *target;
    LLVMTargetMachineRef machine;
    char *text;
};

static void check_name(struct rewriting *r, LLVMValueRef global)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$";
    const char *name = ir_name(global);
    LLVMLinkage linkage = LLVMGetLinkage(global);
    r->b->where = &r->library->symbols->where;
    if (linkage != LLVMInternalLinkage && linkage != LLVMPrivateLinkage &&
        !starts_with(name, "llvm.") && name[strspn(name, allowed)])
        reject(r->b, "PTX cannot have the name '%s'; use letters, digits and _", name);
}

static void check_needs(struct rewriting *r, LLVMValueRef function)
{
    const struct target *target = ((const struct compiling *)r->data)->target;
    const struct need *need = &r->b->module->plan->need;
    EACH_BLOCK (block, function)
        EACH_INSTRUCTION (call, block)
            note_needs(r, call);
    r->b->where = need->where;
    if (need->capability > target->capability)
        reject(r->b, "%s needs sm_%d or later, but the target is %s", need->what, need->capability,
               target->name);
}

static void compile(struct rewriting *r)
{
    static const char *const aimed[] = {"target-cpu", "target-features", "tune-cpu"};
    struct compiling *compiling = r->data;
    rille_builder *b = r->b;
    LLVMModuleRef module = r->ir->module;
    aim_module(module, compiling->machine);
    adopt_math(r, false);
    EACH_GLOBAL (global, module)
        check_name(r, global);
    EACH_FUNCTION (function, module) {
        check_name(r, function);
        check_support(r, function, false);
        check_needs(r, function);
        for (int i = 0; i < COUNT_OF(aimed); i++)
            LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, aimed[i],
                                             (unsigned)strlen(aimed[i]));
        /* The math library's functions are told from the module's by this linkage. */
        if (LLVMGetLinkage(function) == LLVMLinkOnceODRLinkage)
            LLVMSetLinkage(function, LLVMWeakODRLinkage);
    }
    if (!b->error && inlining_fits(module, b->module->origin, &b->error) &&
        (!math_is_called(module) || math_link(module, &b->error)) &&
        run_passes(module, compiling->machine, "default<O2>", &b->error))
        compiling->text = ptx_emit(b->module, module, compiling->machine, &b->error);
}

char *library_ptx(const struct library *library, struct compiler *compiler,
                  const struct target *target, rille_error **error)
{
    rille_builder *b = builder_open(&(struct options){0});
    struct machine *machine = b ? compiler_take_machine(compiler, target, true) : NULL;
    struct compiling compiling = {target, machine ? machine->llvm : NULL, NULL};
    if (machine) {
        rewrite_library(b, library, compile, &compiling);
        compiler_return_machine(compiler, machine);
    }
    if (!machine)
        fail_memory(error);
    else if (b->error)
        builder_pass_error(b, error);
    if (b)
        builder_close(b);
    return compiling.text;
}
