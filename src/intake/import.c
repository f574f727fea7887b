/* Brings a library's function, and all that it reaches, into a kernel that is being built. */
#include <llvm-c/Linker.h>
#include <stdio.h>
#include <string.h>

#include "codegen/passes.h"
#include "codegen/recursion.h"
#include "intake/foreign.h"

#define ROOT_NAME "rille.import"

struct importing {
    const char *name;
    int *slot;
    bool is_copied[MOST_PARAMETERS]; /* the parameter points to the value */
};

static void take_bounds(rille_builder *b, LLVMValueRef kernel)
{
    static const struct {
        const char *key;
        rille_limit_kind what;
    } bounds[] = {{"nvvm.maxntid", RILLE_MOST_THREADS},
                  {"nvvm.reqntid", RILLE_MOST_THREADS},
                  {"nvvm.minctasm", RILLE_LEAST_BLOCKS}};
    for (int i = 0; i < COUNT_OF(bounds); i++) {
        LLVMAttributeRef bound = LLVMGetStringAttributeAtIndex(
            kernel, LLVMAttributeFunctionIndex, bounds[i].key, (unsigned)strlen(bounds[i].key));
        unsigned length;
        double product = 1;
        for (const char *text = bound ? LLVMGetStringAttributeValue(bound, &length) : NULL; text;
             text = strchr(text, ',') ? strchr(text, ',') + 1 : NULL)
            product *= strtod(text, NULL);
        if (bound && product >= 1 && product <= MOST_BLOCK_THREADS)
            rille_limit(b, bounds[i].what, (int)product);
    }
}

static void guard_function(struct rewriting *r, LLVMValueRef function)
{
    drop_promises(r, function);
    check_support(r, function, false);
    value_list instructions = instructions_of(r->arena, function);
    enter_function(r, function);
    EACH (call, instructions)
        if (!r->b->error && ir_is_call_of(*call, "vprintf") &&
            LLVMIsDeclaration(LLVMGetCalledValue(*call)))
            replace_printf(r, *call);
    if (!r->b->error)
        add_checks(r, function);
}

static void bring_in(struct rewriting *r)
{
    struct importing *wanted = r->data;
    rille_builder *b = r->b;
    LLVMModuleRef module = r->ir->module;
    LLVMValueRef root = LLVMGetNamedFunction(module, wanted->name);
    for (unsigned i = 0; i < LLVMCountParams(root); i++)
        wanted->is_copied[i] = LLVMGetEnumAttributeAtIndex(root, i + 1, ir_attribute_kind("byval"));
    take_bounds(b, root);
    LLVMSetTarget(module, LLVMGetTarget(b->module->ir));
    LLVMSetDataLayout(module, LLVMGetDataLayoutStr(b->module->ir));
    keep_only(r, root);
    adopt_math(r, true);
    value_list functions = definitions_in(r);
    EACH (function, functions)
        guard_function(r, *function);
    if (!b->error)
        adopt_calls(r);
    if (!b->error)
        place_variables(r, wanted->slot);
    LLVMSetValueName2(root, ROOT_NAME, strlen(ROOT_NAME));
    keep_only(r, root);
    if (b->error || !run_passes(module, NULL, "function(unreachableblockelim,dce)", &b->error))
        return;
    if (LLVMLinkModules2(b->module->ir, module)) {
        b->where = &r->library->symbols->where;
        reject(b, "cannot link this module into the kernel: %s", b->module->diagnostic);
    }
}

/* The same bits as another type; or with no type, their address. */
static LLVMValueRef passed_as(struct ir *ir, LLVMValueRef value, LLVMTypeRef type)
{
    if (type && LLVMGetTypeKind(type) == LLVMPointerTypeKind &&
        LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMPointerTypeKind)
        return LLVMBuildPointerCast(ir->at, value, type, "");
    if (type == LLVMTypeOf(value))
        return value;
    if (LLVMTypeOf(value) == ir->i1)
        value = LLVMBuildZExt(ir->at, value, ir->i8, "");
    LLVMValueRef local = ir_local(ir, LLVMTypeOf(value));
    LLVMSetAlignment(local, SHARED_ALIGNMENT);
    LLVMBuildStore(ir->at, value, local);
    return !type            ? local
           : type == ir->i1 ? ir_load(ir, TYPE(BOOL), local)
                            : LLVMBuildLoad2(ir->at, type, local, "");
}

static void call_root(rille_builder *b, const struct importing *wanted, const rille_type *type)
{
    struct ir *ir = &b->ir;
    LLVMValueRef root = LLVMGetNamedFunction(ir->module, ROOT_NAME), arguments[MOST_PARAMETERS];
    LLVMSetValueName2(root, "imported", strlen("imported"));
    LLVMSetLinkage(root, LLVMInternalLinkage);
    for (int i = 0; i < type->field_count; i++) {
        const rille_value *given = rille_parameter(b, i);
        if (!given)
            return;
        LLVMTypeRef taken = LLVMTypeOf(LLVMGetParam(root, (unsigned)i));
        arguments[i] = passed_as(
            ir, wanted->is_copied[i] ? passed_as(ir, given->parts[0], NULL) : given->parts[0],
            taken);
    }
    LLVMValueRef call = ir_call(ir, root, arguments, (unsigned)type->field_count);
    struct fault fault;
    if (add_site(b, (struct site){.kind = RILLE_ERROR_STACK}, &fault))
        guard_mark(ir, call, CALL_MARK, fault.site);
    rille_return(b, type->element ? scalar_value(b, type->element,
                                                 passed_as(ir, call, ir_type(ir, type->element)))
                                  : NULL);
}

rille_function *library_import(rille_builder *b, const struct library *library, int symbol,
                               const rille_type *type, int *slot)
{
    struct importing wanted = {.name = library->symbols->list.items[symbol].name, .slot = slot};
    rewrite_library(b, library, bring_in, &wanted);
    rille_function *adapter = function_of_type(b, wanted.name, type);
    if (adapter)
        call_root(b, &wanted, type);
    return b->error ? NULL : adapter;
}
