#include "codegen/compiler.h"

#include <llvm-c/BitWriter.h>
#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "codegen/arguments.h"
#include "codegen/emulation.h"
#include "codegen/entry.h"
#include "codegen/host_code.h"
#include "codegen/host_entry.h"
#include "codegen/jam.h"
#include "codegen/latency.h"
#include "codegen/long_code.h"
#include "codegen/math.h"
#include "codegen/passes.h"
#include "codegen/pipelines.h"
#include "codegen/products.h"
#include "codegen/ptx.h"
#include "codegen/shared.h"
#include "codegen/straighten.h"
#include "codegen/strands.h"
#include "codegen/strips.h"
#include "codegen/vector_math.h"
#include "config/targets.h"

/* One variant on its way through the stages. */
struct job {
    struct compiler *compiler;
    struct module *module;
    const struct target *target;
    bool for_gpu, is_exported; /* the second is host code for other machines */
    struct variant *variant;
    unsigned key; /* the variant's */
    LLVMTargetMachineRef machine;
    struct ir ir; /* a copy of the module's */
    char symbol[128];
    LLVMValueRef coroutine;          /* the entry, if it is one */
    bool (*finish)(struct job *job); /* the last stage */
    FILE *times;
    char *text;
    bool *remains; /* for each site, if all that is wanted is which checks do */
    rille_error **error;
};

static bool settle(struct job *job)
{
    if (job->key & VARIANT_SETTLED)
        guards_settle(LLVMGetNamedFunction(job->ir.module, BODY_NAME), &job->module->plan->summary);
    if (job->remains)
        guards_flag(&job->ir);
    return true;
}

static bool refuse_gpu_code(struct job *job, LLVMValueRef call)
{
    const struct site *sites = job->module->plan->sites.items;
    if (needs_gpu(call)) {
        int site = guard_marked_site(call, PLACE_MARK);
        return fail_at(job->error, RILLE_ERROR_REFUSED, site < 0 ? NULL : sites[site].where,
                       "the CPU has nothing like %s; run this kernel on a GPU",
                       ir_name(LLVMGetCalledValue(call)));
    }
    if (!LLVMIsACallInst(call) || !LLVMIsAInlineAsm(LLVMGetCalledValue(call)))
        return true;
    size_t length;
    const char *text = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &length);
    char *code;
    const rille_location *where = sites[strtol(text + strlen(PTX_SITE_MARK), &code, 10)].where;
    code += strspn(code, "{ \t\n");
    if (job->module->origin)
        return fail_at(job->error, RILLE_ERROR_REFUSED, where,
                       "the CPU cannot run this inline PTX (%.*s ...); run this kernel on a GPU",
                       (int)strcspn(code, ";\n"), code);
    return fail_at(
        job->error, RILLE_ERROR_REFUSED, where,
        "inline PTX needs a GPU; give the CPU other code, in a branch on rille.on_gpu()");
}

static bool fit_to_cpu(struct job *job)
{
    strands_make_fences(&job->ir);
    if (job->module->origin)
        emulate_nvvm(&job->ir);
    EACH_FUNCTION (function, job->ir.module)
        EACH_BLOCK (block, function)
            EACH_INSTRUCTION (instruction, block)
                if (!refuse_gpu_code(job, instruction))
                    return false;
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
    return job->for_gpu || plan->kind == ENTRY_FUNCTION || fit_to_cpu(job);
}

static bool specialize(struct job *job)
{
    /* There is no instcombine, which would lose the flags that show an index to be linear. */
    static const char simplify[] =
        "sccp,instsimplify,simplifycfg,early-cse,loop-mssa(loop-rotate,licm),simplifycfg,"
        "loop-unroll<O3;no-partial;no-runtime;no-peeling;no-upperbound>,sroa,sccp,instsimplify,"
        "early-cse<memssa>,simplifycfg,loop-mssa(licm),adce,simplifycfg";
    const struct plan *plan = job->module->plan;
    if (!(job->key & VARIANT_FULL) || plan->kind == ENTRY_FUNCTION)
        return true;
    arguments_specialize(&job->ir, plan, job->variant);
    bool may_tile = job->for_gpu ? job->key & VARIANT_LARGE
                                 : plan->rank && job->key & VARIANT_SMALL && !job->is_exported;
    if (!may_tile || job->remains || plan->recurses || plan->polls)
        return true;
    LLVMValueRef body = LLVMGetNamedFunction(job->ir.module, BODY_NAME);
    return run_function_passes(body, simplify, job->error) &&
           (!job->for_gpu || straighten_body(&job->ir, body, simplify, job->error)) &&
           (job->for_gpu ? jam_body : strips_prepare)(&job->ir, plan, job->variant, job->error);
}

static bool make_strands(struct job *job)
{
    return job->for_gpu || job->module->plan->kind != ENTRY_KERNEL ||
           strands_prepare(&job->ir, job->module->plan, job->variant, !job->remains, job->error);
}

static bool schedule(struct job *job)
{
    if (job->module->plan->kind == ENTRY_FUNCTION) {
        build_host_entry(&job->ir, job->module->plan, job->symbol, job->is_exported);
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
    job->coroutine = entries[0].strand ? entries[0].function : NULL;
    return !job->coroutine || run_passes(job->ir.module, job->machine, "coro-early", job->error);
}

static bool link_math(struct job *job)
{
    if (job->is_exported)
        math_call_c_library(job->ir.module);
    else if (!job->for_gpu && job->module->plan->kind != ENTRY_FUNCTION)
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
    bool is_full = job->key & VARIANT_FULL;
    if (job->key == UNOPTIMIZED)
        return true;
    if (!job->for_gpu)
        return optimize_for_cpu(job->ir.module, job->machine, is_full, job->error);
    if (!optimize_for_gpu(job->ir.module, job->machine, is_full, job->module->origin, job->error))
        return false;
    const struct plan *plan = job->module->plan;
    LLVMValueRef entry = LLVMGetNamedFunction(job->ir.module, job->symbol);
    if (!is_full) {
        if (job->key & VARIANT_SMALL)
            narrow_products(&job->ir, plan, entry);
        return true;
    }
    /* Another compiler's loads may promise things of their values. */
    LLVMValueRef workspace = LLVMGetParam(entry, (unsigned)plan->argument_slots + SLOT_WORKSPACE);
    return hide_latency(&job->ir, job->machine, job->module->origin ? NULL : workspace, job->error);
}

static bool split_coroutine(struct job *job)
{
    static const char *const pipelines[] = {
        "cgscc(coro-split),coro-cleanup,function(simplifycfg)",
        "cgscc(coro-split),coro-cleanup,function(sroa,early-cse,simplifycfg," COMBINE
        ",loop-mssa(licm))"};
    if (!job->coroutine)
        return true;
    /* Otherwise each part computes again all the arithmetic that leads to it, to save on its frame.
     */
    if (!(job->key & VARIANT_FULL))
        ir_add_attributes(job->coroutine, LLVMAttributeFunctionIndex, "noinline optnone");
    return run_passes(job->ir.module, job->machine, pipelines[job->key & VARIANT_FULL], job->error);
}

struct machine *compiler_take_machine(struct compiler *compiler, const struct target *target,
                                      bool is_full)
{
    pthread_mutex_lock(&compiler->lock);
    struct machine **link = &compiler->spare_machines, *machine;
    while ((machine = *link) &&
           (machine->is_full != is_full || machine->target.ptx_version != target->ptx_version ||
            strcmp(machine->target.name, target->name) != 0))
        link = &machine->next;
    if (machine)
        *link = machine->next;
    pthread_mutex_unlock(&compiler->lock);
    if (!machine && (machine = malloc(sizeof *machine)))
        *machine = (struct machine){*target, is_full, machine_new(target, is_full), NULL};
    return machine;
}

void compiler_return_machine(struct compiler *compiler, struct machine *machine)
{
    pthread_mutex_lock(&compiler->lock);
    machine->next = compiler->spare_machines;
    compiler->spare_machines = machine;
    pthread_mutex_unlock(&compiler->lock);
}

struct linker *compiler_linker(struct compiler *compiler, rille_error **error)
{
    pthread_mutex_lock(&compiler->lock);
    struct linker *linker = compiler->linker ? compiler->linker : linker_new(error);
    compiler->linker = linker;
    pthread_mutex_unlock(&compiler->lock);
    return linker;
}

static bool emit_ptx(struct job *job)
{
    struct variant *variant = job->variant;
    if (!(job->key & VARIANT_FULL))
        split_long_blocks(&job->ir);
    variant->image = ptx_emit(job->module, job->ir.module, job->machine, job->error);
    variant->image_size = variant->image ? strlen(variant->image) + 1 : 0;
    return variant->image;
}

static bool keep_image(struct job *job, LLVMMemoryBufferRef buffer)
{
    struct variant *variant = job->variant;
    if (!buffer)
        return false;
    variant->image_size = LLVMGetBufferSize(buffer);
    if ((variant->image = malloc(variant->image_size)))
        memcpy(variant->image, LLVMGetBufferStart(buffer), variant->image_size);
    LLVMDisposeMemoryBuffer(buffer);
    return variant->image || fail_memory(job->error);
}

static bool emit_host_code(struct job *job)
{
    if (job->is_exported)
        return keep_image(job, LLVMWriteBitcodeToMemoryBuffer(job->ir.module));
    if (!(job->key & VARIANT_FULL))
        pool_many_floats(&job->ir);
    leave_names_open(job->ir.module, job->symbol);
    host_code_prepare(job->ir.module);
    return keep_image(
        job, module_emit(job->module, job->ir.module, job->machine, LLVMObjectFile, job->error));
}

static bool print_ir(struct job *job)
{
    char *printed = LLVMPrintModuleToString(job->ir.module);
    job->text = strdup(printed);
    LLVMDisposeMessage(printed);
    return job->text || fail_memory(job->error);
}

static bool print_assembly(struct job *job)
{
    host_code_prepare(job->ir.module);
    LLVMMemoryBufferRef buffer =
        module_emit(job->module, job->ir.module, job->machine, LLVMAssemblyFile, job->error);
    if (!buffer)
        return false;
    job->text = strndup(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
    LLVMDisposeMemoryBuffer(buffer);
    return job->text || fail_memory(job->error);
}

static bool run_stages(void *data)
{
    struct job *job = data;
    const struct {
        const char *name;
        bool (*run)(struct job *job);
    } stages[] = {{"settling checks", settle},     {"fitting the target", fit_to_target},
                  {"specializing", specialize},    {"making strands", make_strands},
                  {"scheduling", schedule},        {"linking math", link_math},
                  {"optimizing", optimize},        {"splitting strands", split_coroutine},
                  {"generating code", job->finish}};
    job->ir = ir_open(LLVMCloneModule(job->module->ir));
    snprintf(job->symbol, sizeof job->symbol, "%s", job->module->plan->name);
    aim_module(job->ir.module, job->machine);
    if (job->for_gpu && !job->variant->has_lines)
        LLVMStripModuleDebugInfo(job->ir.module);
    bool succeeded = true;
    for (int i = 0; i < COUNT_OF(stages) && succeeded; i++) {
        double start = seconds_now();
        succeeded = stages[i].run(job);
        if (job->times)
            fprintf(job->times, "    %-18s%7.3f ms\n", stages[i].name,
                    1e3 * (seconds_now() - start));
    }
    ir_close(&job->ir);
    LLVMDisposeModule(job->ir.module);
    return succeeded;
}

static bool run_job(struct job *job)
{
    job->for_gpu = job->target->device == RILLE_DEVICE_CUDA;
    job->is_exported = host_machine_named(job->target->name);
    job->key = job->variant->key;
    job->variant->width = 1;
    struct machine *machine =
        compiler_take_machine(job->compiler, job->target, job->key & VARIANT_FULL);
    if (!machine)
        return fail_memory(job->error);
    job->machine = machine->llvm;
    bool succeeded = module_run(job->module, run_stages, job, job->error);
    compiler_return_machine(job->compiler, machine);
    return succeeded;
}

bool compile_variant(struct compiler *compiler, struct module *module, const struct target *target,
                     struct variant *variant, rille_error **error)
{
    return run_job(
        &(struct job){.compiler = compiler,
                      .module = module,
                      .target = target,
                      .variant = variant,
                      .error = error,
                      .finish = target->device == RILLE_DEVICE_CUDA ? emit_ptx : emit_host_code});
}

char *compile_to_text(struct compiler *compiler, struct module *module, const struct target *target,
                      struct variant variant, enum text_form form, rille_error **error)
{
    size_t size;
    struct job job = {.compiler = compiler,
                      .module = module,
                      .target = target,
                      .variant = &variant,
                      .error = error,
                      .finish = form == TEXT_IR                       ? print_ir
                                : form == TEXT_ASSEMBLY               ? print_assembly
                                : target->device == RILLE_DEVICE_CUDA ? emit_ptx
                                                                      : emit_host_code};
    bool is_made = (form != TEXT_TIMES || (job.times = open_memstream(&job.text, &size)) ||
                    fail_memory(error)) &&
                   run_job(&job);
    if (job.times)
        fclose(job.times);
    free(variant.image);
    if (!is_made)
        free(job.text);
    return is_made ? job.text : NULL;
}

static bool find_checks(struct job *job)
{
    guards_find_flagged(&job->ir, job->remains, job->module->plan->sites.count);
    return true;
}

bool compile_for_checks(struct compiler *compiler, struct module *module,
                        const struct variant *variant, const struct target *target, bool *remains,
                        rille_error **error)
{
    struct variant copy = *variant;
    copy.tiling = (struct tiling){0};
    return run_job(&(struct job){.compiler = compiler,
                                 .module = module,
                                 .target = target,
                                 .variant = &copy,
                                 .remains = remains,
                                 .error = error,
                                 .finish = find_checks});
}

void variant_free(struct variant *variant)
{
    host_code_free(variant->code);
    free(variant->image);
    free(variant);
}

struct hash hash_compile(struct hash hash, const struct module *module, const struct target *target)
{
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(module->ir);
    hash = hash_more(hash, LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode));
    LLVMDisposeMemoryBuffer(bitcode);
    if (target->device == RILLE_DEVICE_CUDA && !math_is_called(module->ir))
        return hash;
    struct hash other =
        target->device == RILLE_DEVICE_CUDA ? math_library_hash() : processor_hash();
    return hash_more(hash, &other, sizeof other);
}

struct compiler *compiler_new(void)
{
    return calloc(1, sizeof(struct compiler));
}

void compiler_free(struct compiler *compiler)
{
    linker_free(compiler->linker);
    for (struct machine *machine; (machine = compiler->spare_machines);) {
        compiler->spare_machines = machine->next;
        LLVMDisposeTargetMachine(machine->llvm);
        free(machine);
    }
    free(compiler);
}
