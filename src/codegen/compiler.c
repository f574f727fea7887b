#include "codegen/compiler.h"

#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "codegen/entry.h"
#include "codegen/host_code.h"
#include "codegen/host_entry.h"
#include "codegen/latency.h"
#include "codegen/math.h"
#include "codegen/passes.h"
#include "codegen/ptx.h"
#include "codegen/shared.h"
#include "codegen/strands.h"
#include "codegen/vector_math.h"

#define COMBINE "instcombine<no-verify-fixpoint>"

/* One variant on its way through the stages. */
struct job {
    struct module *module;
    const struct target *target;
    bool for_gpu;
    struct variant *variant;
    unsigned key; /* the variant's */
    LLVMTargetMachineRef machine;
    struct ir ir; /* a copy of the module's */
    char symbol[128];
    bool is_coroutine;
    rille_error **error;
};

static bool settle(struct job *job)
{
    if (job->key & VARIANT_SETTLED)
        guards_settle(LLVMGetNamedFunction(job->ir.module, BODY_NAME), &job->module->plan->summary);
    return true;
}

static bool refuse_inline_ptx(struct job *job)
{
    EACH_FUNCTION (function, job->ir.module) {
        EACH_BLOCK (block, function) {
            EACH_INSTRUCTION (call, block) {
                if (!LLVMIsACallInst(call) || !LLVMIsAInlineAsm(LLVMGetCalledValue(call)))
                    continue;
                size_t length;
                const char *text = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &length);
                long site = strtol(text + strlen(PTX_SITE_MARK), NULL, 10);
                return fail_at(job->error, RILLE_ERROR_REFUSED,
                               job->module->plan->sites.items[site].where,
                               "inline PTX needs a GPU; give the CPU other code, in a branch on "
                               "rille.on_gpu()");
            }
        }
    }
    return true;
}

/* Leaves only what this target is to run. */
static bool fit_to_target(struct job *job)
{
    struct ir *ir = &job->ir;
    const struct plan *plan = job->module->plan;
    if (job->for_gpu && job->target->capability < plan->need.capability)
        return fail_at(job->error, RILLE_ERROR_REFUSED, plan->need.where,
                       "%s needs sm_%d or later, but the target is %s", plan->need.what,
                       plan->need.capability, job->target->name);
    LLVMValueRef call;
    while ((job->for_gpu || !plan->checks_races) && (call = ir_go_to_call(ir, NULL, ACCESS_NAME)))
        ir_replace(call, NULL);
    while ((call = ir_go_to_call(ir, NULL, ON_GPU_NAME)))
        ir_replace(call, LLVMConstInt(ir->i1, job->for_gpu, false));
    if (LLVMGetNamedFunction(ir->module, ON_GPU_NAME) &&
        !run_passes(ir->module, NULL, "function(sccp,simplifycfg,instsimplify)", job->error))
        return false;
    if (job->for_gpu || plan->kind == ENTRY_FUNCTION)
        return true;
    strands_make_fences(ir);
    return refuse_inline_ptx(job);
}

static bool make_strands(struct job *job)
{
    return job->for_gpu || job->module->plan->kind != ENTRY_KERNEL ||
           strands_prepare(&job->ir, job->module->plan, job->variant, job->error);
}

static bool schedule(struct job *job)
{
    if (job->module->plan->kind == ENTRY_FUNCTION) {
        build_host_entry(&job->ir, job->module->plan, job->symbol);
        return run_passes(job->ir.module, job->machine, "always-inline,globaldce", job->error);
    }
    struct entry entries[MOST_ENTRIES];
    for (int i = 0; i < MOST_ENTRIES; i++)
        entries[i] = (struct entry){.ir = &job->ir,
                                    .plan = job->module->plan,
                                    .target = job->target,
                                    .variant = job->variant,
                                    .key = job->key};
    int count = job->for_gpu ? schedule_for_gpu(entries) : schedule_for_cpu(entries, job->symbol);
    if (!run_passes(job->ir.module, job->machine, "always-inline", job->error))
        return false;
    for (int i = 0; i < count; i++)
        entry_resolve(&entries[i]);
    job->is_coroutine = entries[0].strand;
    return !job->is_coroutine || run_passes(job->ir.module, job->machine, "coro-early", job->error);
}

static bool link_math(struct job *job)
{
    if (!job->for_gpu && job->module->plan->kind != ENTRY_FUNCTION)
        vector_math_adopt(&job->ir, job->key & VARIANT_FULL);
    if (!job->for_gpu || !math_is_called(job->ir.module))
        return true;
    make_powers_exact(&job->ir);
    return math_link(job->ir.module, job->error) &&
           run_passes(job->ir.module, job->machine, "nvvm-reflect,always-inline,globaldce",
                      job->error);
}

static bool optimize(struct job *job)
{
    if (job->key == UNOPTIMIZED)
        return true;
    /* The driver optimises PTX again, and takes longer the more there is. So the GPU's quick tier
     * only makes it short, and the CPU's does the least that keeps values in registers. */
    static const char *const pipelines[2][2] = {
        {"function(sroa,simplifycfg)",
         /* What counts in default<O3>, once each, for half of its time. */
         "ipsccp,function(sroa,early-cse,simplifycfg,tailcallelim," COMBINE ",jump-threading,"
         "correlated-propagation,constraint-elimination,loop-mssa(loop-rotate,licm,simple-loop-"
         "unswitch),"
         "loop(indvars,loop-idiom,loop-deletion,loop-unroll-full),sroa,simplifycfg,gvn,dse,loop-"
         "vectorize,"
         "slp-vectorizer,loop-unroll<O3>," COMBINE ",simplifycfg),globaldce"},
        {"function(sroa,simplifycfg,infer-address-spaces,early-cse,adce)",
         /* Alignment is not followed through a cast between address spaces. */
         "function(sroa,infer-address-spaces),default<O2>"},
    };
    return run_passes(job->ir.module, job->machine,
                      pipelines[job->for_gpu][job->key & VARIANT_FULL], job->error) &&
           (!job->for_gpu || !(job->key & VARIANT_FULL) ||
            hide_latency(&job->ir, job->machine, job->error));
}

static bool split_coroutine(struct job *job)
{
    static const char *const pipelines[] = {
        "cgscc(coro-split),coro-cleanup,function(simplifycfg)",
        "cgscc(coro-split),coro-cleanup,function(sroa,early-cse,simplifycfg," COMBINE
        ",loop-mssa(licm))"};
    return !job->is_coroutine ||
           run_passes(job->ir.module, job->machine, pipelines[job->key & VARIANT_FULL], job->error);
}

static LLVMTargetMachineRef machine_for(struct compiler *compiler, const struct target *target,
                                        bool full)
{
    struct machine *machine = &compiler->machines[target->device][full];
    if (machine->llvm && strcmp(machine->target.name, target->name) == 0)
        return machine->llvm;
    if (machine->llvm)
        LLVMDisposeTargetMachine(machine->llvm);
    machine->target = *target;
    return machine->llvm = machine_new(target, full);
}

/* Runs every stage before emission. The job must be ended whatever this returns. */
static bool start_job(struct job *job, struct compiler *compiler, struct module *module,
                      const struct target *target, struct variant *variant, rille_error **error)
{
    static bool (*const stages[])(struct job *) = {
        settle, fit_to_target, make_strands, schedule, link_math, optimize, split_coroutine};
    unsigned key = variant->key;
    *job = (struct job){
        .module = module,
        .target = target,
        .for_gpu = target->device == DEVICE_CUDA,
        .variant = variant,
        .key = key,
        .machine = machine_for(compiler, target, key & VARIANT_FULL),
        .ir = ir_open(LLVMCloneModule(module->ir)),
        .error = error,
    };
    snprintf(job->symbol, sizeof job->symbol, "%s", module->plan->name);
    aim_module(job->ir.module, job->machine);
    if (job->for_gpu)
        LLVMStripModuleDebugInfo(job->ir.module);
    for (int i = 0; i < COUNT_OF(stages); i++)
        if (!stages[i](job))
            return false;
    return true;
}

static void end_job(struct job *job)
{
    ir_close(&job->ir);
    LLVMDisposeModule(job->ir.module);
    LLVMDisposeMessage(job->module->diagnostic);
    job->module->diagnostic = NULL;
}

static LLVMMemoryBufferRef emit(struct job *job, LLVMCodeGenFileType form)
{
    LLVMMemoryBufferRef output = NULL;
    char *complaint = NULL;
    LLVMTargetMachineEmitToMemoryBuffer(job->machine, job->ir.module, form, &complaint, &output);
    /* After most errors the call still claims success. */
    if (complaint || job->module->diagnostic) {
        fail(job->error, RILLE_ERROR_INTERNAL, "LLVM cannot generate this kernel: %s",
             complaint ? complaint : job->module->diagnostic);
        LLVMDisposeMessage(complaint);
        LLVMDisposeMemoryBuffer(output);
        return NULL;
    }
    return output;
}

static bool emit_ptx(struct job *job, struct variant *variant)
{
    LLVMMemoryBufferRef text = emit(job, LLVMAssemblyFile);
    if (!text)
        return false;
    variant->ptx = ptx_for_assembler(LLVMGetBufferStart(text), LLVMGetBufferSize(text));
    LLVMDisposeMemoryBuffer(text);
    return variant->ptx || fail_memory(job->error);
}

/* Every loaded function needs a name of its own. */
static const char *rename_entry(struct job *job, const char *suffix, uint64_t serial, char *name,
                                size_t size)
{
    snprintf(name, size, "%s%s", job->symbol, suffix);
    LLVMValueRef function = LLVMGetNamedFunction(job->ir.module, name);
    if (!function)
        return NULL;
    int length = snprintf(name, size, "%s%s.%" PRIu64, job->symbol, suffix, serial);
    LLVMSetValueName2(function, name, (size_t)length);
    return name;
}

static bool emit_host_code(struct job *job, struct compiler *compiler, struct variant *variant)
{
    char names[2][sizeof job->symbol + 32];
    const char *run = rename_entry(job, "", compiler->compiles, names[0], sizeof names[0]);
    const char *fold =
        rename_entry(job, FOLD_SUFFIX, compiler->compiles, names[1], sizeof names[1]);
    if (!compiler->linker && !(compiler->linker = linker_new(job->error)))
        return false;
    host_code_prepare(job->ir.module);
    LLVMMemoryBufferRef object = emit(job, LLVMObjectFile);
    if (!object)
        return false;
    variant->code = host_code_new(compiler->linker, object, run, compiler->writes_perf_map,
                                  &variant->entry, job->error);
    variant->run = (task_function *)variant->entry;
    if (variant->code && fold)
        variant->fold = (task_function *)host_code_find(variant->code, fold, job->error);
    return variant->code && (!fold || variant->fold);
}

bool compile_variant(struct compiler *compiler, struct module *module, const struct target *target,
                     struct variant *variant, rille_error **error)
{
    struct job job;
    pthread_mutex_lock(&compiler->lock);
    compiler->compiles++;
    bool done = start_job(&job, compiler, module, target, variant, error) &&
                (job.for_gpu ? emit_ptx(&job, variant) : emit_host_code(&job, compiler, variant));
    end_job(&job);
    pthread_mutex_unlock(&compiler->lock);
    return done;
}

char *compile_to_ir(struct compiler *compiler, struct module *module, const struct target *target,
                    unsigned key, rille_error **error)
{
    struct job job;
    char *text = NULL;
    pthread_mutex_lock(&compiler->lock);
    struct variant variant = {.key = key};
    if (start_job(&job, compiler, module, target, &variant, error)) {
        char *printed = LLVMPrintModuleToString(job.ir.module);
        if (!(text = strdup(printed)))
            fail_memory(error);
        LLVMDisposeMessage(printed);
    }
    end_job(&job);
    pthread_mutex_unlock(&compiler->lock);
    return text;
}

void variant_free(struct variant *variant)
{
    host_code_free(variant->code);
    free(variant->ptx);
    free(variant);
}

void compiler_close(struct compiler *compiler)
{
    linker_free(compiler->linker);
    for (int device = 0; device < DEVICE_KINDS; device++)
        for (int full = 0; full < 2; full++)
            if (compiler->machines[device][full].llvm)
                LLVMDisposeTargetMachine(compiler->machines[device][full].llvm);
}
