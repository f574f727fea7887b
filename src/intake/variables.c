/* The globals of a kernel. Constants stay in its code. Shared ones go in rille's layout of shared
 * memory, and the rest in a block for each device, which all kernels and variants of the module
 * use. */
#include <string.h>

#include "codegen/shared.h"
#include "intake/foreign.h"

static unsigned space_of(LLVMValueRef pointer)
{
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

/* Returns false if the constant has an address in it. */
static bool write_constant(LLVMModuleRef module, LLVMValueRef constant, unsigned char *bytes)
{
    LLVMTypeRef type = LLVMTypeOf(constant);
    size_t size = size_of(module, type);
    if (LLVMIsNull(constant) || LLVMIsUndef(constant))
        return true;
    if (LLVMIsAConstantDataSequential(constant)) {
        const char *data = LLVMGetRawDataValues(constant, &size);
        memcpy(bytes, data, size);
        return true;
    }
    if ((LLVMIsAConstantInt(constant) || LLVMIsAConstantFP(constant)) && size <= sizeof(uint64_t)) {
        unsigned width = (unsigned)LLVMSizeOfTypeInBits(LLVMGetModuleDataLayout(module), type);
        uint64_t bits = LLVMConstIntGetZExtValue(
            LLVMConstBitCast(constant, LLVMIntTypeInContext(LLVMGetTypeContext(type), width)));
        memcpy(bytes, &bits, size);
        return true;
    }
    bool is_plain = LLVMIsAConstantStruct(constant) || LLVMIsAConstantArray(constant);
    for (unsigned i = 0; is_plain && i < (unsigned)LLVMGetNumOperands(constant); i++) {
        size_t offset = LLVMIsAConstantStruct(constant)
                            ? LLVMOffsetOfElement(LLVMGetModuleDataLayout(module), type, i)
                            : i * size_of(module, LLVMGetElementType(type));
        is_plain = write_constant(module, LLVMGetOperand(constant, i), bytes + offset);
    }
    return is_plain;
}

static bool can_change(LLVMValueRef global)
{
    return !LLVMIsDeclaration(global) && space_of(global) != SHARED_SPACE &&
           (!LLVMIsGlobalConstant(global) || LLVMIsExternallyInitialized(global));
}

void list_variables(struct library *library, LLVMModuleRef module)
{
    enum { ALIGNMENT = 64, LARGEST_WITH_VALUES = 1 << 30 };
    struct arena *arena = &library->symbols->arena;
    EACH_GLOBAL (global, module) {
        if (!can_change(global))
            continue;
        LLVMValueRef start = LLVMGetInitializer(global);
        struct variable variable = {.name = arena_string(arena, ir_name(global)),
                                    .offset = round_up(library->variable_bytes, ALIGNMENT),
                                    .size = size_of(module, LLVMTypeOf(start))};
        if (!LLVMIsNull(start) && !LLVMIsUndef(start)) {
            unsigned char *bytes =
                variable.size <= LARGEST_WITH_VALUES ? arena_allocate(arena, variable.size) : NULL;
            variable.is_unfit = !bytes || !write_constant(module, start, bytes);
            variable.bytes = bytes;
        }
        library->variable_bytes = variable.offset + variable.size;
        *APPEND(arena, library->variables) = variable;
    }
}

const struct variable *library_variable(const struct library *library, const char *name)
{
    char room[SOURCE_NAME_SIZE];
    EACH (variable, library->variables)
        if (strcmp(variable->name, name) == 0 ||
            strcmp(source_name(variable->name, room), name) == 0)
            return variable;
    return NULL;
}

static bool is_moved(LLVMValueRef value)
{
    return LLVMIsAGlobalVariable(value) &&
           (can_change(value) || LLVMIsDeclaration(value) || space_of(value) == SHARED_SPACE);
}

/* The first moved global that the constant has in it, however deep; or NULL. */
static LLVMValueRef moved_within(LLVMValueRef value)
{
    if (LLVMIsAGlobalValue(value) || !LLVMIsAConstant(value))
        return is_moved(value) ? value : NULL;
    LLVMValueRef found = NULL;
    for (int i = 0; !found && i < LLVMGetNumOperands(value); i++)
        found = moved_within(LLVMGetOperand(value, (unsigned)i));
    return found;
}

static LLVMValueRef shared_place(struct rewriting *r, LLVMValueRef global)
{
    if (LLVMIsDeclaration(global)) {
        r->b->module->plan->shared.is_dynamic = true;
        return shared_address(r->b, DYNAMIC_OFFSET, 0);
    }
    /* Another import from the same library may have it already. */
    const char *key = arena_format(r->arena, "%p%s", (const void *)r->library, ir_name(global));
    void **known = map_slot(&r->b->arena, &r->b->imported, key, strlen(key));
    size_t size = size_of(r->ir->module, LLVMGlobalGetValueType(global));
    if (!*known) {
        int64_t offset = reserve_shared(r->b, (double)size);
        *known = arena_copy(&r->b->arena, &offset, sizeof offset);
    }
    return shared_address(r->b, *(int64_t *)*known, (int64_t)size);
}

/* A generic address. */
static LLVMValueRef place_of(struct rewriting *r, LLVMValueRef global, int *slot)
{
    if (space_of(global) == SHARED_SPACE) {
        r->b->uses_geometry = true;
        return shared_place(r, global);
    }
    const struct variable *variable = library_variable(r->library, ir_name(global));
    if (!variable || variable->is_unfit) {
        reject(r->b,
               variable ? "the variable '%s' starts with an address in it, which a kernel cannot "
                          "have; set it in a kernel"
                        : "the variable '%s' is not defined; link the module that has it",
               ir_name(global));
        return LLVMConstNull(r->ir->pointer);
    }
    if (*slot < 0)
        *slot = reserve_slots(r->b, 1);
    return ir_offset(r->ir, read_slot(r->b, *slot, true), variable->offset);
}

/* Instructions for the constant. An address may come back generic, whatever it was. */
static LLVMValueRef restated(struct rewriting *r, LLVMValueRef constant, int *slot)
{
    LLVMBuilderRef at = r->ir->at;
    if (is_moved(constant))
        return place_of(r, constant, slot);
    if (!moved_within(constant))
        return constant;
    LLVMOpcode opcode = LLVMIsAConstantExpr(constant) ? LLVMGetConstOpcode(constant) : LLVMRet;
    unsigned count = (unsigned)LLVMGetNumOperands(constant);
    LLVMValueRef *operands = NEW_ARRAY(r->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        operands[i] = restated(r, LLVMGetOperand(constant, i), slot);
    if (opcode == LLVMAddrSpaceCast)
        return operands[0];
    if (opcode == LLVMGetElementPtr)
        return LLVMBuildGEP2(at, LLVMGetGEPSourceElementType(constant), operands[0], operands + 1,
                             count - 1, "");
    if (opcode == LLVMPtrToInt)
        operands[0] =
            LLVMBuildPointerCast(at, operands[0], LLVMTypeOf(LLVMGetOperand(constant, 0)), "");
    if (opcode == LLVMPtrToInt || opcode == LLVMIntToPtr || opcode == LLVMTrunc)
        return LLVMBuildCast(at, opcode, operands[0], LLVMTypeOf(constant), "");
    if (opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMXor)
        return LLVMBuildBinOp(at, opcode, operands[0], operands[1], "");
    reject(
        r->b,
        "a kernel cannot have the address of '%s' inside a constant; store it as the kernel runs",
        ir_name(moved_within(constant)));
    return constant;
}

/* Gives the user a generic address for one that was not. The block of variables is in no GPU's
 * constant memory, so a cast back to that would be wrong. */
static void use_generic(struct rewriting *r, LLVMValueRef user, unsigned operand,
                        LLVMValueRef generic)
{
    LLVMTypeRef wanted = LLVMTypeOf(LLVMGetOperand(user, operand));
    LLVMOpcode opcode = LLVMGetInstructionOpcode(user);
    bool is_accessed = operand == (opcode == LLVMStore) &&
                       (opcode == LLVMLoad || opcode == LLVMStore || opcode == LLVMAtomicRMW ||
                        opcode == LLVMAtomicCmpXchg);
    if (is_accessed || wanted == LLVMTypeOf(generic)) {
        LLVMSetOperand(user, operand, generic);
        return;
    }
    go_to(r, opcode == LLVMPHI ? LLVMGetBasicBlockTerminator(LLVMGetIncomingBlock(user, operand))
                               : user);
    if (opcode != LLVMGetElementPtr && opcode != LLVMAddrSpaceCast) {
        if (LLVMGetPointerAddressSpace(wanted) == CONSTANT_SPACE)
            reject(r->b, "a pointer to constant memory can only be indexed and read; cast it to a "
                         "generic one first");
        LLVMSetOperand(user, operand, LLVMBuildAddrSpaceCast(r->ir->at, generic, wanted, ""));
        return;
    }
    unsigned count = (unsigned)LLVMGetNumOperands(user) - 1;
    LLVMValueRef *indices = NEW_ARRAY(r->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++)
        indices[i] = LLVMGetOperand(user, i + 1);
    if (opcode == LLVMGetElementPtr)
        generic = LLVMBuildGEP2(r->ir->at, LLVMGetGEPSourceElementType(user), generic, indices,
                                count, "");
    LLVMSetOperand(user, 0, LLVMGetPoison(wanted));
    for (LLVMUseRef use; (use = LLVMGetFirstUse(user)) && !r->b->error;) {
        unsigned position = 0;
        while (LLVMGetOperand(LLVMGetUser(use), position) != user)
            position++;
        use_generic(r, LLVMGetUser(use), position, generic);
    }
}

static void place_in(struct rewriting *r, LLVMValueRef function, int *slot)
{
    value_list instructions = instructions_of(r->arena, function);
    LLVMValueRef first = instructions.items[0];
    struct map *made = NULL;
    while (LLVMIsAAllocaInst(first))
        first = LLVMGetNextInstruction(first);
    EACH (user, instructions) {
        for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(*user) && !r->b->error; i++) {
            LLVMValueRef constant = LLVMGetOperand(*user, i);
            if (!moved_within(constant))
                continue;
            void **value = value_slot(r->arena, &made, constant);
            go_to(r, *user);
            LLVMPositionBuilderBefore(r->ir->at, first);
            *value = *value ? *value : restated(r, constant, slot);
            use_generic(r, *user, i, *value);
        }
    }
}

void place_variables(struct rewriting *r, int *slot)
{
    value_list functions = definitions_in(r);
    EACH (function, functions)
        place_in(r, *function, slot);
    EACH_GLOBAL (global, r->ir->module) {
        LLVMValueRef held = is_moved(global) ? NULL : moved_within(LLVMGetInitializer(global));
        r->b->where = &r->library->symbols->where;
        if (held)
            reject(r->b,
                   "the constant '%s' has the address of '%s', which is not known before a launch",
                   ir_name(global), ir_name(held));
    }
}
