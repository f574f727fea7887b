/* Joins the host code of an export's entries into one object, with the tables that lead to it. */
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <string.h>

#include "base/error.h"
#include "codegen/compiler.h"
#include "codegen/passes.h"
#include "export/export.h"

struct joining {
    struct export *export;
    struct arena *arena; /* a jump from the export's own would pass over module_run */
    struct blob stored;
    const char *interface;
    LLVMMemoryBufferRef object;
    struct module *module;
    LLVMTargetMachineRef machine;
    struct ir ir;
};

static LLVMValueRef global_named(LLVMModuleRef module, const char *name)
{
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    return function ? function : LLVMGetNamedGlobal(module, name);
}

static const char *part_name(struct joining *j, int entry, int field)
{
    return arena_format(j->arena, "%s.%d%s", j->export->sources.items[entry].kernel->plan->name,
                        entry, entry_suffixes[field]);
}

static bool take_in(struct joining *j, int entry)
{
    const struct source *source = &j->export->sources.items[entry];
    if (!source->bitcode.size)
        return true;
    LLVMModuleRef part = NULL;
    LLVMMemoryBufferRef bitcode = LLVMCreateMemoryBufferWithMemoryRange(
        source->bitcode.bytes, source->bitcode.size, "", false);
    LLVMParseBitcodeInContext2(j->ir.context, bitcode, &part);
    LLVMDisposeMemoryBuffer(bitcode);
    for (int field = 0; part && field < ENTRY_SYMBOLS; field++) {
        LLVMValueRef global =
            global_named(part, arena_format(j->arena, "%s%s", source->kernel->plan->name,
                                            entry_suffixes[field]));
        const char *name = part_name(j, entry, field);
        if (global)
            LLVMSetValueName2(global, name, strlen(name));
    }
    return (part && !LLVMLinkModules2(j->ir.module, part)) ||
           fail(j->export->error, RILLE_ERROR_INTERNAL, "cannot join an export's code: %s",
                j->module->diagnostic);
}

static LLVMValueRef define(struct joining *j, const char *name, LLVMValueRef value,
                           bool is_constant)
{
    LLVMValueRef global = LLVMAddGlobal(j->ir.module, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, is_constant);
    LLVMSetLinkage(global, *name ? LLVMExternalLinkage : LLVMPrivateLinkage);
    return global;
}

static LLVMValueRef define_bytes(struct joining *j, const void *bytes, size_t size)
{
    return define(j, "", LLVMConstStringInContext2(j->ir.context, bytes, size, false), true);
}

static LLVMValueRef undefined(struct joining *j, const char *name)
{
    LLVMValueRef global = global_named(j->ir.module, name);
    return global ? global : LLVMAddGlobal(j->ir.module, j->ir.i8, name);
}

static LLVMValueRef define_captures(struct joining *j, const struct source *source)
{
    size_t size = (size_t)slot_count(source->kernel->plan) * SLOT_BYTES;
    LLVMValueRef slots = define(
        j, "", LLVMConstStringInContext2(j->ir.context, (const char *)source->captures, size, true),
        false);
    LLVMSetAlignment(slots, SLOT_BYTES);
    return slots;
}

/* The plan and the kernels are left for the module to fill in as it opens. */
static void fill_links(struct joining *j, const struct source *source, LLVMValueRef table)
{
    const struct plan *plan = source->kernel->plan;
    LLVMValueRef *values = NEW_ARRAY(j->arena, LLVMValueRef, plan->links.count), *next = values;
    EACH (link, plan->links)
        *next++ = link->kind == LINK_CAPTURES ? define_captures(j, source)
                  : link->kind == LINK_STRING ? define_bytes(j, link->address, link->length)
                  : link->kind == LINK_SYMBOL ? undefined(j, link->name)
                                              : LLVMConstNull(j->ir.pointer);
    LLVMSetInitializer(table, LLVMConstArray2(j->ir.pointer, values, (uint64_t)plan->links.count));
}

static LLVMValueRef make_parts(struct joining *j)
{
    const struct export *export = j->export;
    int count = export->sources.count * ENTRY_SYMBOLS;
    LLVMValueRef *parts = NEW_ARRAY(j->arena, LLVMValueRef, count);
    for (int i = 0; i < count; i++) {
        int entry = i / ENTRY_SYMBOLS;
        parts[i] = global_named(j->ir.module, part_name(j, entry, i % ENTRY_SYMBOLS));
        if (parts[i])
            LLVMSetLinkage(parts[i], LLVMInternalLinkage);
        if (parts[i] && LLVMIsAGlobalVariable(parts[i]))
            fill_links(j, &export->sources.items[entry], parts[i]);
        parts[i] = parts[i] ? parts[i] : LLVMConstNull(j->ir.pointer);
    }
    return LLVMConstArray2(j->ir.pointer, parts, (uint64_t)count);
}

/* A rille_exported, and after it the symbols that make a mismatch fail to link. A shared library
 * may be opened by a program that knows nothing of those, so it is checked only then. */
static void define_root(struct joining *j, LLVMValueRef parts)
{
    enum { FIELDS = 3, FOR_ANY_PROGRAM = FIELDS + 1 };
    const struct stamp *stamp = &j->export->stored.stamp;
    const char *const needs[] = {RILLE_EXPANDED(RILLE_ABI_SYMBOL),
                                 stamp->memory == MEMORY_UNIFIED
                                     ? RILLE_EXPANDED(RILLE_MEMORY_SYMBOL_unified)
                                     : RILLE_EXPANDED(RILLE_MEMORY_SYMBOL_device),
                                 stamp->has_cuda ? RILLE_EXPANDED(RILLE_CUDA_SYMBOL_with_cuda)
                                                 : RILLE_EXPANDED(RILLE_CUDA_SYMBOL_without_cuda)};
    LLVMValueRef fields[FIELDS + COUNT_OF(needs)] = {
        define_bytes(j, j->stored.bytes, j->stored.size), ir_i64(&j->ir, (int64_t)j->stored.size),
        define(j, "", parts, true)};
    unsigned count = j->export->form == FORM_SHARED ? FOR_ANY_PROGRAM : COUNT_OF(fields);
    for (unsigned i = FIELDS; i < count; i++)
        fields[i] = undefined(j, needs[i - FIELDS]);
    define(j, j->interface, LLVMConstInt(j->ir.i8, 1, false), true);
    define(j, arena_format(j->arena, "%s_rille", j->export->stored.name),
           LLVMConstStructInContext(j->ir.context, fields, count, false), true);
}

static void join(struct arena *arena, void *data)
{
    struct joining *j = data;
    j->arena = arena;
    aim_module(j->ir.module, j->machine);
    for (int entry = 0; entry < j->export->sources.count; entry++)
        if (!take_in(j, entry))
            return;
    if (j->stored.size)
        define_root(j, make_parts(j));
    else
        define(j, PARTS_NAME, make_parts(j), true);
    j->object = module_emit(j->module, j->ir.module, j->machine, LLVMObjectFile, j->export->error);
}

static bool join_in_arena(void *data)
{
    return with_arena(join, data, ((struct joining *)data)->export->error);
}

struct blob export_object(struct export *export, struct blob stored)
{
    struct joining j = {
        .export = export, .stored = stored, .interface = export_interface_symbol(export)};
    if (!(j.module = module_new()))
        return export_keep(export, NULL, 0);
    j.machine = machine_new(&export->host, true);
    j.ir = ir_open(j.module->ir);
    module_run(j.module, join_in_arena, &j, export->error);
    ir_close(&j.ir);
    LLVMDisposeTargetMachine(j.machine);
    plan_free(j.module->plan);
    module_free(j.module);
    return j.object ? buffer_kept_in(export->arena, j.object) : (struct blob){0};
}
