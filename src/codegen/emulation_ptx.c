/* Reads inline PTX that is a straight line of arithmetic on registers. */
#include <ctype.h>
#include <llvm-c/Target.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "codegen/collectives.h"
#include "codegen/emulation.h"

enum { LONGEST_WORD = 40, MOST_REGISTERS = 64 };

struct reader {
    struct ir *ir;
    const char *next;
    struct named {
        char name[LONGEST_WORD];
        LLVMValueRef value;
    } registers[MOST_REGISTERS];
    int count;
    LLVMValueRef carry; /* an i64 */
};

static bool skip(struct reader *r, char wanted)
{
    for (bool is_comment = false; *r->next; r->next++) {
        is_comment = (is_comment || strncmp(r->next, "//", 2) == 0) && *r->next != '\n';
        if (!is_comment && !isspace((unsigned char)*r->next))
            break;
    }
    bool is_there = wanted && *r->next == wanted;
    r->next += is_there;
    return is_there;
}

static bool read_word(struct reader *r, char word[LONGEST_WORD])
{
    skip(r, 0);
    size_t length = strcspn(r->next, " \t\r\n,;{}");
    if (!length || length >= LONGEST_WORD)
        return false;
    *(char *)mempcpy(word, r->next, length) = '\0';
    r->next += length;
    return true;
}

/* NULL if there are too many. */
static LLVMValueRef *register_named(struct reader *r, const char *name)
{
    for (int i = 0; i < r->count; i++)
        if (strcmp(r->registers[i].name, name) == 0)
            return &r->registers[i].value;
    if (r->count == MOST_REGISTERS)
        return NULL;
    snprintf(r->registers[r->count].name, LONGEST_WORD, "%s", name);
    return &r->registers[r->count++].value;
}

static LLVMValueRef *numbered(struct reader *r, unsigned number)
{
    char name[LONGEST_WORD];
    snprintf(name, sizeof name, "$%u", number);
    return register_named(r, name);
}

static LLVMValueRef *read_place(struct reader *r)
{
    char name[LONGEST_WORD];
    return read_word(r, name) ? register_named(r, name) : NULL;
}

static unsigned bits_in(const struct reader *r, LLVMTypeRef type)
{
    return (unsigned)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(r->ir->module), type);
}

/* NULL unless the value has the size of the type. */
static LLVMValueRef as_type(const struct reader *r, LLVMValueRef value, LLVMTypeRef type)
{
    return value && bits_in(r, LLVMTypeOf(value)) == bits_in(r, type) &&
                   LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMPointerTypeKind
               ? LLVMBuildBitCast(r->ir->at, value, type, "")
               : NULL;
}

static LLVMValueRef read_operand(struct reader *r, LLVMTypeRef type)
{
    struct ir *ir = r->ir;
    char word[LONGEST_WORD], *end;
    if (skip(r, '{')) {
        LLVMValueRef pair = LLVMGetPoison(LLVMVectorType(ir->i32, 2));
        for (int i = 0; i < 2; i++) {
            LLVMValueRef half = read_operand(r, ir->i32);
            if (!half || !skip(r, i ? '}' : ','))
                return NULL;
            pair = LLVMBuildInsertElement(ir->at, pair, half, ir_i32(ir, i), "");
        }
        return as_type(r, pair, type);
    }
    if (!read_word(r, word))
        return NULL;
    int64_t number = strtoll(word, &end, 0);
    if (!*end && LLVMGetTypeKind(type) == LLVMIntegerTypeKind)
        return ir_like(LLVMConstNull(type), number);
    if (strcmp(word, "%laneid") == 0)
        return as_type(r, ir_intrinsic(ir, LANE_NAME, NULL, 0), type);
    LLVMValueRef *place = register_named(r, word);
    return place ? as_type(r, *place, type) : NULL;
}

/* The type that the word after this dot names, or NULL. */
static LLVMTypeRef type_at(const struct ir *ir, const char *dot)
{
    long bits = dot && dot[1] && strchr("bfsu", dot[1]) ? strtol(dot + 2, NULL, 10) : 0;
    if (bits != 16 && bits != 32 && bits != 64)
        return NULL;
    return dot[1] != 'f' || bits == 16 ? LLVMIntTypeInContext(ir->context, (unsigned)bits)
           : bits == 32                ? LLVMFloatTypeInContext(ir->context)
                                       : ir->f64;
}

/* The sums and products of u32 that may carry, as multi-word arithmetic is written. */
static LLVMValueRef with_carry(struct reader *r, const struct operation *o)
{
    struct ir *ir = r->ir;
    bool subtracts = operation_is(o, "sub") || operation_is(o, "subc");
    bool multiplies = operation_is(o, "mul") || operation_is(o, "mad") || operation_is(o, "madc");
    bool takes_carry =
        operation_is(o, "addc") || operation_is(o, "subc") || operation_is(o, "madc");
    if (!operation_has(o, "u32") || !o->operands[1] || operation_has(o, "wide") ||
        !(subtracts || multiplies || takes_carry || operation_is(o, "add")))
        return NULL;
    LLVMValueRef wide[3];
    for (int i = 0; i < COUNT_OF(wide); i++)
        wide[i] =
            o->operands[i] ? LLVMBuildZExt(ir->at, o->operands[i], ir->i64, "") : ir_i64(ir, 0);
    if (multiplies) {
        wide[0] = LLVMBuildLShr(ir->at, LLVMBuildMul(ir->at, wide[0], wide[1], ""),
                                ir_i64(ir, operation_has(o, "hi") ? 32 : 0), "");
        wide[0] = LLVMBuildAnd(ir->at, wide[0], ir_i64(ir, UINT32_MAX), "");
    }
    LLVMValueRef other =
        LLVMBuildAdd(ir->at, wide[1 + multiplies], takes_carry ? r->carry : ir_i64(ir, 0), "");
    LLVMValueRef sum = LLVMBuildBinOp(ir->at, subtracts ? LLVMSub : LLVMAdd, wide[0], other, "");
    if (operation_has(o, "cc"))
        r->carry =
            LLVMBuildAnd(ir->at, LLVMBuildLShr(ir->at, sum, ir_i64(ir, 32), ""), ir_i64(ir, 1), "");
    return LLVMBuildTrunc(ir->at, sum, ir->i32, "");
}

static LLVMValueRef compute(struct reader *r, const struct operation *o)
{
    const LLVMValueRef *x = o->operands;
    if (operation_is(o, "mov"))
        return x[0];
    if (operation_is(o, "selp") && x[2])
        return LLVMBuildSelect(r->ir->at, x[2], x[0], x[1], "");
    if (strcmp(o->name, "setp.equ.f64") == 0 && x[1])
        return LLVMBuildFCmp(r->ir->at, LLVMRealUEQ, x[0], x[1], "");
    LLVMValueRef result = with_carry(r, o);
    return result ? result : emulate_arithmetic(r->ir, o);
}

static bool read_instruction(struct reader *r, const char *name)
{
    struct ir *ir = r->ir;
    const char *last = strrchr(name, '.');
    LLVMTypeRef type = type_at(ir, last);
    struct operation o = {name, type, {0}};
    if (type && operation_is(&o, "cvt"))
        o.result = type_at(ir, memrchr(name, '.', (size_t)(last - name)));
    bool is_pair = skip(r, '{');
    LLVMValueRef *places[] = {read_place(r), is_pair && skip(r, ',') ? read_place(r) : NULL};
    if (!o.result || !places[0] || (is_pair && !(places[1] && skip(r, '}'))))
        return false;
    for (int i = 0; skip(r, ','); i++)
        if (i == MOST_EMULATED_OPERANDS ||
            !(o.operands[i] = read_operand(r, i == 2 && operation_is(&o, "selp") ? ir->i1 : type)))
            return false;
    LLVMValueRef result = o.operands[0] && skip(r, ';') ? compute(r, &o) : NULL;
    if (is_pair)
        result = as_type(r, result, LLVMVectorType(ir->i32, 2));
    for (int i = 0; result && i <= is_pair; i++)
        *places[i] = is_pair ? LLVMBuildExtractElement(ir->at, result, ir_i32(ir, i), "") : result;
    return result;
}

LLVMValueRef emulate_ptx(struct ir *ir, LLVMValueRef call)
{
    size_t length;
    struct reader r = {.ir = ir,
                       .next = LLVMGetInlineAsmAsmString(LLVMGetCalledValue(call), &length),
                       .carry = ir_i64(ir, 0)};
    LLVMTypeRef type = LLVMTypeOf(call);
    bool has_several = LLVMGetTypeKind(type) == LLVMStructTypeKind;
    unsigned results = has_several ? LLVMCountStructElementTypes(type) : type != ir->nothing;
    if (results + LLVMGetNumArgOperands(call) > MOST_REGISTERS / 2)
        return NULL;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        *numbered(&r, results + i) = LLVMGetOperand(call, i);

    for (char name[LONGEST_WORD]; skip(&r, 0), *r.next;) {
        if (skip(&r, '{') || skip(&r, '}') || skip(&r, ';'))
            continue;
        if (!read_word(&r, name))
            return NULL;
        if (strcmp(name, ".reg") == 0)
            r.next += strcspn(r.next, ";");
        else if (!read_instruction(&r, name))
            return NULL;
    }
    LLVMValueRef whole = results ? LLVMGetPoison(type) : ir_i32(ir, 0);
    for (unsigned i = 0; i < results && whole; i++) {
        LLVMValueRef *place = numbered(&r, i);
        LLVMValueRef part =
            place ? as_type(&r, *place, has_several ? LLVMStructGetTypeAtIndex(type, i) : type)
                  : NULL;
        whole = part && has_several ? LLVMBuildInsertValue(ir->at, whole, part, i, "") : part;
    }
    return whole;
}
