#include "codegen/ir.h"

#include <llvm-c/DebugInfo.h>
#include <stdio.h>
#include <string.h>

#include "base/types.h"

enum { MOST_NAMED_ARGUMENTS = 8, ASYNCHRONOUS_TABLE = 2, LONGEST_KEPT_NAME = 64 };

struct ir ir_open(LLVMModuleRef module)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    return (struct ir){
        .context = context,
        .module = module,
        .at = LLVMCreateBuilderInContext(context),
        .nothing = LLVMVoidTypeInContext(context),
        .i1 = LLVMInt1TypeInContext(context),
        .i8 = LLVMInt8TypeInContext(context),
        .i32 = LLVMInt32TypeInContext(context),
        .i64 = LLVMInt64TypeInContext(context),
        .f64 = LLVMDoubleTypeInContext(context),
        .pointer = LLVMPointerTypeInContext(context, GENERIC_SPACE),
    };
}

void ir_close(struct ir *ir)
{
    if (ir->at)
        LLVMDisposeBuilder(ir->at);
    ir->at = NULL;
}

LLVMTypeRef ir_memory_type(const struct ir *ir, const rille_type *type)
{
    if (is_address(type))
        return ir->pointer;
    if (has_fields(type)) {
        LLVMTypeRef fields[type->field_count];
        for (int i = 0; i < type->field_count; i++)
            fields[i] = ir_memory_type(ir, type->fields[i].type);
        return LLVMStructTypeInContext(ir->context, fields, (unsigned)type->field_count, false);
    }
    if (is_float(type))
        return type->kind == RILLE_F64 ? ir->f64 : LLVMFloatTypeInContext(ir->context);
    return LLVMIntTypeInContext(ir->context, bits_of(type));
}

LLVMTypeRef ir_type(const struct ir *ir, const rille_type *type)
{
    return type->kind == RILLE_BOOL ? ir->i1 : ir_memory_type(ir, type);
}

LLVMValueRef ir_to_memory(struct ir *ir, const rille_type *type, LLVMValueRef value)
{
    return type->kind == RILLE_BOOL ? LLVMBuildZExt(ir->at, value, ir->i8, "") : value;
}

LLVMValueRef ir_from_memory(struct ir *ir, const rille_type *type, LLVMValueRef value)
{
    if (type->kind != RILLE_BOOL)
        return value;
    return LLVMBuildICmp(ir->at, LLVMIntNE, value, ir_like(value, 0), "");
}

LLVMValueRef ir_load(struct ir *ir, const rille_type *type, LLVMValueRef address)
{
    LLVMValueRef load = LLVMBuildLoad2(ir->at, ir_memory_type(ir, type), address, "");
    LLVMSetAlignment(load, (unsigned)type->alignment);
    return ir_from_memory(ir, type, load);
}

LLVMValueRef ir_store(struct ir *ir, const rille_type *type, LLVMValueRef address,
                      LLVMValueRef value)
{
    LLVMValueRef store = LLVMBuildStore(ir->at, ir_to_memory(ir, type, value), address);
    LLVMSetAlignment(store, (unsigned)type->alignment);
    return store;
}

LLVMValueRef ir_from_datum(struct ir *ir, const rille_type *type, LLVMValueRef bits)
{
    if (is_address(type))
        return LLVMBuildIntToPtr(ir->at, bits, ir->pointer, "");
    bits = LLVMBuildTrunc(ir->at, bits, LLVMIntTypeInContext(ir->context, bits_of(type)), "");
    return ir_from_memory(ir, type, LLVMBuildBitCast(ir->at, bits, ir_memory_type(ir, type), ""));
}

LLVMValueRef ir_to_datum(struct ir *ir, const rille_type *type, LLVMValueRef value)
{
    if (is_address(type))
        return LLVMBuildPtrToInt(ir->at, value, ir->i64, "");
    LLVMTypeRef bits = LLVMIntTypeInContext(ir->context, bits_of(type));
    return LLVMBuildZExt(ir->at, LLVMBuildBitCast(ir->at, ir_to_memory(ir, type, value), bits, ""),
                         ir->i64, "");
}

static LLVMValueRef read_words(struct ir *ir, const rille_type *type, const LLVMValueRef *words,
                               size_t offset)
{
    if (!has_fields(type))
        return ir_from_datum(
            ir, type,
            LLVMBuildLShr(ir->at, words[offset / 8], ir_i64(ir, (int64_t)(offset % 8) * 8), ""));
    LLVMValueRef whole = LLVMGetPoison(ir_type(ir, type));
    for (int i = 0; i < type->field_count; i++) {
        const rille_field *field = &type->fields[i];
        LLVMValueRef part = read_words(ir, field->type, words, offset + field->offset);
        whole = LLVMBuildInsertValue(ir->at, whole, ir_to_memory(ir, field->type, part),
                                     (unsigned)i, "");
    }
    return whole;
}

LLVMValueRef ir_from_words(struct ir *ir, const rille_type *type, const LLVMValueRef *words)
{
    return read_words(ir, type, words, 0);
}

static void write_words(struct ir *ir, const rille_type *type, LLVMValueRef value,
                        LLVMValueRef *words, size_t offset)
{
    if (!has_fields(type)) {
        LLVMValueRef bits = LLVMBuildShl(ir->at, ir_to_datum(ir, type, value),
                                         ir_i64(ir, (int64_t)(offset % 8) * 8), "");
        words[offset / 8] = offset % 8 ? LLVMBuildOr(ir->at, words[offset / 8], bits, "") : bits;
        return;
    }
    for (int i = 0; i < type->field_count; i++) {
        const rille_field *field = &type->fields[i];
        LLVMValueRef part = LLVMBuildExtractValue(ir->at, value, (unsigned)i, "");
        write_words(ir, field->type, ir_from_memory(ir, field->type, part), words,
                    offset + field->offset);
    }
}

void ir_to_words(struct ir *ir, const rille_type *type, LLVMValueRef value, LLVMValueRef *words)
{
    write_words(ir, type, value, words, 0);
}

static LLVMValueRef integer(LLVMTypeRef type, int64_t value)
{
    uint64_t mask = UINT64_MAX >> (64 - LLVMGetIntTypeWidth(type));
    return LLVMConstInt(type, (uint64_t)value & mask, false);
}

LLVMValueRef ir_i32(const struct ir *ir, int64_t value)
{
    return integer(ir->i32, value);
}

LLVMValueRef ir_i64(const struct ir *ir, int64_t value)
{
    return integer(ir->i64, value);
}

LLVMValueRef ir_address(const struct ir *ir, const void *address)
{
    return LLVMConstIntToPtr(ir_i64(ir, (int64_t)(uintptr_t)address), ir->pointer);
}

LLVMValueRef ir_like(LLVMValueRef other, int64_t value)
{
    return integer(LLVMTypeOf(other), value);
}

LLVMValueRef ir_element(struct ir *ir, LLVMTypeRef element, LLVMValueRef base, LLVMValueRef index)
{
    return LLVMBuildInBoundsGEP2(ir->at, element, base, &index, 1, "");
}

LLVMValueRef ir_divide_up(struct ir *ir, LLVMValueRef amount, LLVMValueRef parts)
{
    LLVMValueRef less = LLVMBuildSub(ir->at, parts, ir_like(parts, 1), "");
    return LLVMBuildUDiv(ir->at, LLVMBuildAdd(ir->at, amount, less, ""), parts, "");
}

LLVMValueRef ir_offset(struct ir *ir, LLVMValueRef address, size_t bytes)
{
    return bytes ? ir_element(ir, ir->i8, address, ir_i64(ir, (int64_t)bytes)) : address;
}

LLVMValueRef ir_function(const struct ir *ir)
{
    return LLVMGetBasicBlockParent(LLVMGetInsertBlock(ir->at));
}

LLVMBasicBlockRef ir_block(struct ir *ir)
{
    LLVMBasicBlockRef block = LLVMCreateBasicBlockInContext(ir->context, "");
    LLVMInsertExistingBasicBlockAfterInsertBlock(ir->at, block);
    return block;
}

LLVMValueRef ir_local(struct ir *ir, LLVMTypeRef type)
{
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(ir_function(ir));
    LLVMBuilderRef at_entry = LLVMCreateBuilderInContext(ir->context);
    LLVMPositionBuilder(at_entry, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef local = LLVMBuildAlloca(at_entry, type, "");
    LLVMDisposeBuilder(at_entry);
    return local;
}

LLVMValueRef ir_read_local(struct ir *ir, LLVMValueRef local)
{
    return LLVMBuildLoad2(ir->at, LLVMGetAllocatedType(local), local, "");
}

void ir_add_attributes(LLVMValueRef function, LLVMAttributeIndex index, const char *attributes)
{
    LLVMContextRef context = LLVMGetValueContext(function);
    while (*attributes) {
        size_t length = strcspn(attributes, " ");
        unsigned kind = LLVMGetEnumAttributeKindForName(attributes, length);
        bool is_table = strncmp(attributes, "uwtable", length) == 0;
        (LLVMIsAFunction(function) ? LLVMAddAttributeAtIndex : LLVMAddCallSiteAttribute)(
            function, index,
            LLVMCreateEnumAttribute(context, kind, is_table ? ASYNCHRONOUS_TABLE : 0));
        attributes += length + (attributes[length] == ' ');
    }
}

void ir_extend_as_c(LLVMValueRef function, LLVMAttributeIndex index, const rille_type *type)
{
    if (type && is_scalar(type) && type->size < sizeof(int))
        ir_add_attributes(function, index, is_signed(type) ? "signext" : "zeroext");
}

LLVMValueRef ir_call(struct ir *ir, LLVMValueRef function, LLVMValueRef *arguments, unsigned count)
{
    LLVMValueRef call =
        LLVMBuildCall2(ir->at, LLVMGlobalGetValueType(function), function, arguments, count, "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
    return call;
}

LLVMValueRef ir_call_named(struct ir *ir, const char *name, const char *attributes,
                           LLVMTypeRef result, LLVMValueRef *arguments, unsigned count)
{
    LLVMValueRef function = LLVMGetNamedFunction(ir->module, name);
    if (!function) {
        LLVMTypeRef parameters[MOST_NAMED_ARGUMENTS];
        for (unsigned i = 0; i < count; i++)
            parameters[i] = LLVMTypeOf(arguments[i]);
        function =
            LLVMAddFunction(ir->module, name, LLVMFunctionType(result, parameters, count, false));
        ir_add_attributes(function, LLVMAttributeFunctionIndex, attributes);
    }
    return ir_call(ir, function, arguments, count);
}

LLVMValueRef ir_intrinsic(struct ir *ir, const char *name, LLVMValueRef *arguments, unsigned count)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    LLVMTypeRef overload = LLVMIntrinsicIsOverloaded(id) ? LLVMTypeOf(arguments[0]) : NULL;
    return ir_call(ir, LLVMGetIntrinsicDeclaration(ir->module, id, &overload, overload != NULL),
                   arguments, count);
}

const char *ir_name(LLVMValueRef value)
{
    size_t length;
    return LLVMGetValueName2(value, &length);
}

bool ir_is_call_of(LLVMValueRef value, const char *name)
{
    return LLVMIsACallInst(value) && strcmp(ir_name(LLVMGetCalledValue(value)), name) == 0;
}

unsigned ir_attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

bool ir_is_pure_call(LLVMValueRef call)
{
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    LLVMAttributeRef memory = callee
                                  ? LLVMGetEnumAttributeAtIndex(callee, LLVMAttributeFunctionIndex,
                                                                ir_attribute_kind("memory"))
                                  : NULL;
    return memory && !LLVMGetEnumAttributeValue(memory);
}

bool ir_is_plain_load(LLVMValueRef instruction)
{
    return LLVMIsALoadInst(instruction) && !LLVMGetVolatile(instruction) &&
           LLVMGetOrdering(instruction) == LLVMAtomicOrderingNotAtomic;
}

bool ir_has_effect(LLVMValueRef instruction)
{
    if (LLVMIsACallInst(instruction))
        return !ir_is_pure_call(instruction);
    return LLVMIsAStoreInst(instruction) || LLVMIsAAtomicRMWInst(instruction) ||
           LLVMIsAAtomicCmpXchgInst(instruction) || LLVMIsAFenceInst(instruction) ||
           (LLVMIsALoadInst(instruction) && !ir_is_plain_load(instruction));
}

int ir_weight(LLVMValueRef instruction)
{
    enum { CALL_WEIGHT = 40 };
    bool is_library_call =
        LLVMIsACallInst(instruction) && ir_name(LLVMGetCalledValue(instruction))[0] == '_';
    return is_library_call ? CALL_WEIGHT : 1;
}

LLVMValueRef ir_go_to_call(struct ir *ir, LLVMValueRef within, const char *name)
{
    LLVMValueRef callee = LLVMGetNamedFunction(ir->module, name);
    for (LLVMUseRef use = callee ? LLVMGetFirstUse(callee) : NULL; use; use = LLVMGetNextUse(use)) {
        LLVMValueRef call = LLVMGetUser(use);
        if (!within || LLVMGetBasicBlockParent(LLVMGetInstructionParent(call)) == within) {
            LLVMPositionBuilderBefore(ir->at, call);
            LLVMSetCurrentDebugLocation2(ir->at, LLVMInstructionGetDebugLoc(call));
            return call;
        }
    }
    return NULL;
}

void ir_replace(LLVMValueRef instruction, LLVMValueRef value)
{
    if (LLVMGetFirstUse(instruction))
        LLVMReplaceAllUsesWith(instruction, value);
    LLVMInstructionEraseFromParent(instruction);
}

LLVMBasicBlockRef ir_split_before(struct ir *ir, LLVMValueRef instruction)
{
    LLVMBasicBlockRef rest = LLVMGetInstructionParent(instruction);
    LLVMBasicBlockRef head = LLVMInsertBasicBlockInContext(ir->context, rest, "");
    for (LLVMUseRef use; (use = LLVMGetFirstUse(LLVMBasicBlockAsValue(rest)));) {
        LLVMValueRef branch = LLVMGetUser(use);
        for (unsigned way = 0; way < LLVMGetNumSuccessors(branch); way++)
            if (LLVMGetSuccessor(branch, way) == rest)
                LLVMSetSuccessor(branch, way, head);
    }
    LLVMPositionBuilderAtEnd(ir->at, head);
    LLVMSetCurrentDebugLocation2(ir->at, NULL); /* or it would replace theirs */
    for (LLVMValueRef first; (first = LLVMGetFirstInstruction(rest)) != instruction;) {
        char name[LONGEST_KEPT_NAME];
        snprintf(name, sizeof name, "%s", ir_name(first));
        LLVMInstructionRemoveFromParent(first);
        LLVMInsertIntoBuilderWithName(ir->at, first, name);
    }
    LLVMSetCurrentDebugLocation2(ir->at, LLVMInstructionGetDebugLoc(instruction));
    return rest;
}

void ir_set_metadata(const struct ir *ir, LLVMValueRef instruction, const char *kind,
                     LLVMMetadataRef node)
{
    LLVMSetMetadata(instruction,
                    LLVMGetMDKindIDInContext(ir->context, kind, (unsigned)strlen(kind)),
                    LLVMMetadataAsValue(ir->context, node));
}

LLVMValueRef ir_metadata(LLVMValueRef instruction, const char *kind)
{
    return LLVMGetMetadata(instruction, LLVMGetMDKindIDInContext(LLVMGetValueContext(instruction),
                                                                 kind, (unsigned)strlen(kind)));
}

LLVMMetadataRef ir_string_node(const struct ir *ir, const char *text)
{
    return LLVMMDStringInContext2(ir->context, text, strlen(text));
}

LLVMMetadataRef ir_unique_node(const struct ir *ir, LLVMMetadataRef operand)
{
    /* The C API cannot ask for a distinct node, but one that comes to refer to itself is made so.
     */
    LLVMMetadataRef operands[] = {LLVMTemporaryMDNode(ir->context, NULL, 0), operand};
    LLVMMetadataRef node = LLVMMDNodeInContext2(ir->context, operands, operand ? 2 : 1);
    LLVMMetadataReplaceAllUsesWith(operands[0], node);
    return node;
}

void ir_unroll(struct ir *ir, LLVMValueRef again, int rounds)
{
    LLVMMetadataRef count[] = {ir_string_node(ir, "llvm.loop.unroll.count"),
                               LLVMValueAsMetadata(ir_i32(ir, rounds))};
    ir_set_metadata(ir, again, "llvm.loop",
                    ir_unique_node(ir, LLVMMDNodeInContext2(ir->context, count, 2)));
}

LLVMBasicBlockRef ir_if(struct ir *ir, LLVMValueRef condition)
{
    LLVMBasicBlockRef otherwise = ir_block(ir), then = ir_block(ir);
    LLVMBuildCondBr(ir->at, condition, then, otherwise);
    LLVMPositionBuilderAtEnd(ir->at, then);
    return otherwise;
}

void ir_continue_in(struct ir *ir, LLVMBasicBlockRef block)
{
    LLVMBuildBr(ir->at, block);
    LLVMPositionBuilderAtEnd(ir->at, block);
}

struct ir_loop ir_loop_begin(struct ir *ir, LLVMValueRef first, LLVMValueRef end, LLVMValueRef step)
{
    LLVMBasicBlockRef before = LLVMGetInsertBlock(ir->at);
    ir_continue_in(ir, ir_block(ir));
    struct ir_loop loop = {.index = LLVMBuildPhi(ir->at, LLVMTypeOf(first), ""), .step = step};
    LLVMAddIncoming(loop.index, &first, &before, 1);
    loop.exit = ir_if(ir, LLVMBuildICmp(ir->at, LLVMIntSLT, loop.index, end, ""));
    return loop;
}

LLVMValueRef ir_loop_end(struct ir *ir, struct ir_loop loop)
{
    LLVMValueRef next = LLVMBuildNSWAdd(ir->at, loop.index, loop.step, "");
    LLVMBasicBlockRef last = LLVMGetInsertBlock(ir->at);
    LLVMAddIncoming(loop.index, &next, &last, 1);
    LLVMValueRef again = LLVMBuildBr(ir->at, LLVMGetInstructionParent(loop.index));
    LLVMPositionBuilderAtEnd(ir->at, loop.exit);
    return again;
}

static void mark_loop(struct ir *ir, LLVMValueRef again, const char *property)
{
    LLVMMetadataRef name = ir_string_node(ir, property);
    ir_set_metadata(ir, again, "llvm.loop",
                    ir_unique_node(ir, LLVMMDNodeInContext2(ir->context, &name, 1)));
}

void ir_keep_rolled(struct ir *ir, LLVMValueRef again)
{
    mark_loop(ir, again, "llvm.loop.unroll.disable");
}

void ir_keep_plain(struct ir *ir, LLVMValueRef again)
{
    mark_loop(ir, again, "llvm.loop.disable_nonforced");
}

static void dispose_buffer(void *buffer)
{
    LLVMDisposeMemoryBuffer(buffer);
}

struct blob buffer_kept_in(struct arena *arena, LLVMMemoryBufferRef buffer)
{
    arena_adopt(arena, buffer, dispose_buffer);
    return (struct blob){LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

int ir_size_of(LLVMValueRef function)
{
    int size = 0;
    EACH_BLOCK (block, function)
        EACH_INSTRUCTION (instruction, block)
            size++;
    return size;
}
