/* Code for one kind of target alone, inline PTX above all. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "builder/builder.h"

enum { MOST_OPERANDS = 64 };

rille_value *rille_on_gpu(rille_builder *b)
{
    if (!can_build(b, __func__, true))
        return NULL;
    return is_host(b) ? rille_integer(b, TYPE(BOOL), false)
                      : scalar_value(
                            b, TYPE(BOOL),
                            ir_call_named(&b->ir, ON_GPU_NAME, PURE_ATTRIBUTES, b->ir.i1, NULL, 0));
}

void need_capability(rille_builder *b, int capability, const char *what)
{
    struct plan *plan = b->module->plan;
    if (capability > plan->need.capability)
        plan->need = (struct need){capability, what, b->where};
}

/* LLVM's letter for the type's registers, or 0. */
static char constraint_for(const rille_type *type)
{
    if (is_aggregate(type) || (type->size == 1 && type->kind != RILLE_BOOL))
        return 0;
    const char *by_size = is_float(type) ? "    f   d" : " bh r   l";
    return by_size[type->size];
}

/* CUDA's %0 is LLVM's $0. LLVM ends the process over an operand that is not there. */
static char *convert_text(rille_builder *b, const char *text, int operands, int site)
{
    char *converted = allocated(b, arena_allocate(&b->arena, 2 * strlen(text) + 1)),
         *next = converted;
    for (; converted && *text; text++) {
        bool is_operand = *text == '%' && isdigit((unsigned char)text[1]);
        if (is_operand && strtoul(text + 1, NULL, 10) >= (unsigned)operands)
            return reject(
                b, "the PTX names %%%lu, but has %d operands, results first and counted from 0",
                strtoul(text + 1, NULL, 10), operands);
        if (!isascii(*text))
            return reject(b, "PTX must be ASCII text");
        text += *text == '%' && text[1] == '%';
        if (*text == '$')
            *next++ = '$';
        *next++ = (char)(is_operand ? '$' : *text);
    }
    return converted
               ? allocated(b, arena_format(&b->arena, PTX_SITE_MARK "%d\n\t%s", site, converted))
               : NULL;
}

rille_value *rille_inline_ptx(rille_builder *b, const rille_type *result, const char *text,
                              rille_value *const *operands, int count)
{
    if (!can_build(b, __func__, text && own_all(b, operands, count)))
        return NULL;
    int results = !result ? 0 : result->kind == RILLE_STRUCT ? result->field_count : 1;
    if (is_host(b) || count < 0 || results + count > MOST_OPERANDS)
        return reject(b, "inline PTX is for kernels, and has at most %d operands", MOST_OPERANDS);

    struct ir *ir = &b->ir;
    char constraints[MOST_OPERANDS * sizeof "=r," + sizeof "~{memory}"], *next = constraints;
    LLVMTypeRef types[MOST_OPERANDS] = {0};
    LLVMValueRef values[MOST_OPERANDS];
    const rille_type *kinds[MOST_OPERANDS] = {0};
    for (int i = 0; i < results + count; i++) {
        kinds[i] = i >= results                   ? rille_type_of(operands[i - results])
                   : result->kind == RILLE_STRUCT ? result->fields[i].type
                                                  : result;
        if (!kinds[i] || !constraint_for(kinds[i]))
            return reject(b, "PTX has no register for %s",
                          kinds[i] ? kinds[i]->name : "a missing operand");
        next += sprintf(next, "%s%c,", i < results ? "=" : "", constraint_for(kinds[i]));
        types[i] = ir_type(ir, kinds[i]);
        values[i] = i >= results ? operands[i - results]->parts[0] : NULL;
    }
    next += sprintf(next, "~{memory}");

    struct fault fault;
    char *converted = add_site(b, (struct site){0}, &fault)
                          ? convert_text(b, text, results + count, fault.site)
                          : NULL;
    if (!converted)
        return NULL;
    b->module->plan->is_opaque = true;
    LLVMTypeRef returned =
        results > 1 ? LLVMStructTypeInContext(ir->context, types, (unsigned)results, false)
        : results   ? types[0]
                    : ir->nothing;
    LLVMTypeRef type = LLVMFunctionType(returned, types + results, (unsigned)count, false);
    LLVMValueRef code =
        LLVMGetInlineAsm(type, converted, strlen(converted), constraints,
                         (size_t)(next - constraints), true, false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef call = LLVMBuildCall2(ir->at, type, code, values + results, (unsigned)count, "");
    ir_add_attributes(call, LLVMAttributeFunctionIndex, "convergent nounwind");
    if (!result || result->kind != RILLE_STRUCT)
        return result ? scalar_value(b, result, call) : NULL;

    rille_value *fields[MOST_OPERANDS];
    for (int i = 0; i < results; i++)
        fields[i] = scalar_value(
            b, kinds[i], results > 1 ? LLVMBuildExtractValue(ir->at, call, (unsigned)i, "") : call);
    return rille_struct(b, result, fields);
}
