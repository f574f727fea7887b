#include "codegen/recursion.h"

#include <llvm-c/DebugInfo.h>

#include "base/error.h"
#include "base/types.h"
#include "codegen/chains.h"
#include "codegen/flow.h"
#include "codegen/guards.h"
#include "codegen/inlining.h"
#include "codegen/passes.h"

enum {
    USUAL_STACK = 8 << 10,
    LEAST_USUAL_DEPTH = 64,
    LARGEST_STACK = 256 << 10,
    FRAME_ALIGNMENT = 32
};
/* The first parameters of the joint function. Those of each of its functions follow. */
enum { WHICH, FIRST_CALL, JOINT_PARAMETERS };

struct member {
    LLVMValueRef function;
    unsigned first_parameter;
    LLVMBasicBlockRef start;
    LLVMValueRef result; /* the variable, which those of one type share for their tail calls */
};

/* A local that has to outlive a call, and its place in the frame. A frame starts with the number of
 * the place to which its function returns. */
struct kept {
    LLVMValueRef local;
    size_t offset;
};

struct joining {
    struct module *module;
    bool checks_depth, succeeded;
    rille_error **error;
    struct arena *arena;
    struct ir ir;
    VECTOR(struct member) members;
    VECTOR(struct kept) kept;
    size_t frame_size, frame_alignment;
    int depth;
    LLVMValueRef joint, frames, top, *parameters;
    LLVMBasicBlockRef returning;
    LLVMValueRef way_back; /* the switch that ends `returning` */
};

static bool is_own_call(LLVMValueRef instruction)
{
    return LLVMIsACallInst(instruction) && ir_metadata(instruction, CALL_MARK);
}

static bool is_jump(LLVMValueRef call)
{
    return LLVMIsTailCall(call) && LLVMIsAReturnInst(LLVMGetNextInstruction(call));
}

static LLVMValueRef function_of(LLVMValueRef instruction)
{
    return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

/* `callers` keeps, for each function, the last that it was found to lead to. */
static bool leads_to(struct arena *arena, struct map **callers, LLVMValueRef callee,
                     LLVMValueRef goal)
{
    EACH_USE (use, callee) {
        LLVMValueRef caller = function_of(LLVMGetUser(use));
        void **last = value_slot(arena, callers, caller);
        if (*last == goal)
            continue;
        *last = goal;
        if (caller == goal || leads_to(arena, callers, caller, goal))
            return true;
    }
    return false;
}

static struct member *member_for(const struct joining *j, LLVMValueRef function)
{
    EACH (member, j->members)
        if (member->function == function)
            return member;
    return NULL;
}

/* ---- Frames ---- */

/* Puts in a local each value that is used in another block, or after a call. */
static bool demote_values(struct joining *j, LLVMValueRef function)
{
    struct ir *ir = &j->ir;
    LLVMValueRef start = LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function));
    while (LLVMIsAAllocaInst(start))
        start = LLVMGetNextInstruction(start);
    LLVMPositionBuilderBefore(ir->at, LLVMBuildBr(ir->at, ir_split_before(ir, start)));
    for (LLVMValueRef parameter = LLVMGetFirstParam(function); parameter;
         parameter = LLVMGetNextParam(parameter)) {
        LLVMValueRef copy = LLVMBuildFreeze(ir->at, LLVMGetPoison(LLVMTypeOf(parameter)), "");
        LLVMReplaceAllUsesWith(parameter, copy);
        LLVMSetOperand(copy, 0, parameter);
    }
    VECTOR(LLVMValueRef) calls = {0};
    EACH_BLOCK (block, function)
        EACH_INSTRUCTION (call, block)
            if (is_own_call(call) && !is_jump(call))
                *APPEND(j->arena, calls) = call;
    EACH (call, calls)
        LLVMBuildBr(ir->at, ir_split_before(ir, LLVMGetNextInstruction(*call)));
    return run_function_passes(function, "reg2mem", j->error);
}

/* Whether, going back from this instruction, a call comes before any store to the local. */
static bool follows_call(struct flow *flow, LLVMValueRef local, LLVMValueRef from, bool *is_seen)
{
    for (LLVMValueRef earlier = from; earlier; earlier = LLVMGetPreviousInstruction(earlier)) {
        if (LLVMIsAStoreInst(earlier) && LLVMGetOperand(earlier, 1) == local)
            return false;
        if (is_own_call(earlier))
            return true;
    }
    EACH (before, flow->blocks[flow_number(flow, LLVMGetInstructionParent(from))].predecessors) {
        if (is_seen[*before])
            continue;
        is_seen[*before] = true;
        if (follows_call(flow, local, LLVMGetBasicBlockTerminator(flow->blocks[*before].llvm),
                         is_seen))
            return true;
    }
    return false;
}

static bool must_be_kept(struct flow *flow, LLVMValueRef local)
{
    if (LLVMGetTypeKind(LLVMGetAllocatedType(local)) == LLVMArrayTypeKind)
        return true;
    bool *is_seen = NEW_ARRAY(flow->arena, bool, flow->count);
    EACH_USE (use, local) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsALoadInst(user) ? follows_call(flow, local, user, is_seen)
                                  : !LLVMIsAStoreInst(user) || LLVMGetOperand(user, 0) == local)
            return true;
    }
    return false;
}

static void lay_out_frame(struct joining *j, LLVMValueRef function)
{
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(j->ir.module);
    struct flow flow = flow_of(j->arena, function);
    size_t size = sizeof(int32_t);
    EACH_INSTRUCTION (local, LLVMGetEntryBasicBlock(function)) {
        if (!LLVMIsAAllocaInst(local) || !must_be_kept(&flow, local))
            continue;
        size_t alignment = LLVMGetAlignment(local), offset = round_up(size, alignment);
        *APPEND(j->arena, j->kept) = (struct kept){local, offset};
        size = offset + LLVMABISizeOfType(layout, LLVMGetAllocatedType(local));
        j->frame_alignment = alignment > j->frame_alignment ? alignment : j->frame_alignment;
    }
    j->frame_size = size > j->frame_size ? size : j->frame_size;
}

static bool choose_depth(struct joining *j)
{
    struct plan *plan = j->module->plan;
    j->frame_size = round_up(j->frame_size, j->frame_alignment);
    int most = (int)(LARGEST_STACK / j->frame_size), usual = (int)(USUAL_STACK / j->frame_size);
    usual = usual > LEAST_USUAL_DEPTH ? usual : LEAST_USUAL_DEPTH < most ? LEAST_USUAL_DEPTH : most;
    j->depth = plan->limits[RILLE_MOST_DEPTH] ? plan->limits[RILLE_MOST_DEPTH] : usual;
    const char *text = arena_format(&plan->arena,
                                    "stack overflow: the calls nest more than %d deep; allow more "
                                    "with the option depth (in C, RILLE_MOST_DEPTH)",
                                    j->depth);
    const rille_location *where = NULL;
    EACH (site, plan->sites) {
        if (site->kind == RILLE_ERROR_STACK && text) {
            site->texts[0] = text;
            where = site->where;
        }
    }
    if (j->depth > most)
        return fail_at(j->error, RILLE_ERROR_REFUSED, where,
                       "each call takes %zu bytes, so this kernel can recurse %d deep, not %d",
                       j->frame_size, most, j->depth);
    return text || fail_memory(j->error);
}

static LLVMValueRef frame_field(struct joining *j, size_t offset)
{
    struct ir *ir = &j->ir;
    return ir_offset(ir, ir_element(ir, ir->i8, j->frames, ir_read_local(ir, j->top)), offset);
}

static LLVMValueRef move_top(struct joining *j, int frames)
{
    struct ir *ir = &j->ir;
    LLVMValueRef top = LLVMBuildAdd(ir->at, ir_read_local(ir, j->top),
                                    ir_i32(ir, frames * (int64_t)j->frame_size), "");
    LLVMBuildStore(ir->at, top, j->top);
    return top;
}

/* ---- The joint function ---- */

static void declare_joint(struct joining *j)
{
    struct ir *ir = &j->ir;
    VECTOR(LLVMTypeRef) parameters = {0}, results = {0};
    for (int i = 0; i < JOINT_PARAMETERS; i++)
        *APPEND(j->arena, parameters) = ir->i32;
    EACH (member, j->members) {
        LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(member->function));
        *APPEND(j->arena, results) = result == ir->nothing ? ir->i1 : result;
        member->first_parameter = (unsigned)parameters.count;
        for (unsigned i = 0; i < LLVMCountParams(member->function); i++)
            *APPEND(j->arena, parameters) = LLVMTypeOf(LLVMGetParam(member->function, i));
    }
    LLVMTypeRef result =
        LLVMStructTypeInContext(ir->context, results.items, (unsigned)results.count, false);
    j->joint = LLVMAddFunction(
        ir->module, "rille.joint",
        LLVMFunctionType(result, parameters.items, (unsigned)parameters.count, false));
    LLVMSetLinkage(j->joint, LLVMInternalLinkage);
    ir_add_attributes(j->joint, LLVMAttributeFunctionIndex, "alwaysinline convergent nounwind");
    LLVMPositionBuilderAtEnd(ir->at, LLVMAppendBasicBlockInContext(ir->context, j->joint, ""));
    LLVMSetCurrentDebugLocation2(ir->at, NULL);

    j->parameters = NEW_ARRAY(j->arena, LLVMValueRef, parameters.count);
    for (int i = JOINT_PARAMETERS; i < parameters.count; i++)
        LLVMBuildStore(ir->at, LLVMGetParam(j->joint, (unsigned)i),
                       j->parameters[i] = ir_local(ir, parameters.items[i]));
    for (int i = 0; i < results.count; i++) {
        int first = 0;
        while (results.items[first] != results.items[i])
            first++;
        j->members.items[i].result =
            first < i ? j->members.items[first].result : ir_local(ir, results.items[i]);
    }
}

static void begin_joint(struct joining *j)
{
    struct ir *ir = &j->ir;
    j->frames = ir_local(ir, LLVMArrayType2(ir->i8, (uint64_t)j->depth * j->frame_size));
    LLVMSetAlignment(j->frames, FRAME_ALIGNMENT);
    LLVMBuildStore(ir->at, ir_i32(ir, 0), j->top = ir_local(ir, ir->i32));
    LLVMBuildStore(ir->at, ir_i32(ir, 0), frame_field(j, 0));
    LLVMValueRef choice = LLVMBuildSwitch(ir->at, LLVMGetParam(j->joint, WHICH),
                                          LLVMGetEntryBasicBlock(j->members.items[0].function), 0);
    EACH (member, j->members) {
        member->start = LLVMGetEntryBasicBlock(member->function);
        LLVMAddCase(choice, ir_i32(ir, member - j->members.items), member->start);
    }

    j->returning = ir_block(ir);
    LLVMBasicBlockRef leaving = ir_block(ir);
    LLVMPositionBuilderAtEnd(ir->at, j->returning);
    LLVMValueRef place = ir_load(ir, TYPE(I32), frame_field(j, 0));
    move_top(j, -1);
    j->way_back = LLVMBuildSwitch(ir->at, place, leaving, 0);
    LLVMPositionBuilderAtEnd(ir->at, leaving);
    LLVMValueRef *results = NEW_ARRAY(j->arena, LLVMValueRef, j->members.count);
    for (int i = 0; i < j->members.count; i++)
        results[i] = ir_read_local(ir, j->members.items[i].result);
    LLVMBuildAggregateRet(ir->at, results, (unsigned)j->members.count);
}

static void pass_arguments(struct joining *j, LLVMValueRef call, const struct member *callee)
{
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
        LLVMBuildStore(j->ir.at, LLVMGetOperand(call, i),
                       j->parameters[callee->first_parameter + i]);
    LLVMBuildBr(j->ir.at, callee->start);
}

static void check_depth(struct joining *j, LLVMValueRef call)
{
    struct ir *ir = &j->ir;
    struct fault_exit exit = {0};
    LLVMValueRef end = ir_i32(ir, j->depth * (int64_t)j->frame_size);
    guard_check(ir, &exit, LLVMBuildICmp(ir->at, LLVMIntULT, ir_read_local(ir, j->top), end, ""),
                (struct fault){.site = guard_marked_site(call, CALL_MARK)});
}

static void replace_call(struct joining *j, LLVMValueRef call)
{
    struct ir *ir = &j->ir;
    const struct member *callee = member_for(j, LLVMGetCalledValue(call));
    bool jumps = is_jump(call);
    LLVMBasicBlockRef after = ir_split_before(ir, call);
    if (!jumps) {
        LLVMValueRef place = ir_i32(ir, LLVMGetNumSuccessors(j->way_back));
        LLVMAddCase(j->way_back, place, after);
        move_top(j, 1);
        if (j->checks_depth)
            check_depth(j, call);
        LLVMBuildStore(ir->at, place, frame_field(j, 0));
    }
    pass_arguments(j, call, callee);
    LLVMPositionBuilderBefore(ir->at, call);
    ir_replace(call, LLVMGetFirstUse(call) ? ir_read_local(ir, callee->result) : NULL);
}

/* Moves the function's code into the joint one. Its lines become those of the first call. */
static void take_in(struct joining *j, const struct member *member)
{
    struct ir *ir = &j->ir;
    LLVMPositionBuilderBefore(ir->at, LLVMGetFirstInstruction(member->start));
    for (unsigned i = 0; i < LLVMCountParams(member->function); i++)
        LLVMReplaceAllUsesWith(LLVMGetParam(member->function, i),
                               ir_read_local(ir, j->parameters[member->first_parameter + i]));
    for (LLVMBasicBlockRef block; (block = LLVMGetFirstBasicBlock(member->function));) {
        LLVMRemoveBasicBlockFromParent(block);
        LLVMAppendExistingBasicBlock(j->joint, block);
    }
}

static void rewrite(struct joining *j, const struct member *member, LLVMValueRef instruction)
{
    struct ir *ir = &j->ir;
    LLVMInstructionSetDebugLoc(instruction, NULL);
    LLVMPositionBuilderBefore(ir->at, instruction);
    LLVMSetCurrentDebugLocation2(ir->at, NULL);
    if (is_own_call(instruction)) {
        replace_call(j, instruction);
    } else if (LLVMIsAAllocaInst(instruction)) {
        LLVMValueRef local = ir_local(ir, LLVMGetAllocatedType(instruction));
        LLVMSetAlignment(local, LLVMGetAlignment(instruction));
        ir_replace(instruction, local);
    } else if (LLVMIsAReturnInst(instruction)) {
        if (LLVMGetNumOperands(instruction))
            LLVMBuildStore(ir->at, LLVMGetOperand(instruction, 0), member->result);
        LLVMBuildBr(ir->at, j->returning);
        LLVMInstructionEraseFromParent(instruction);
    }
}

static void move_to_frame(struct joining *j, struct kept kept)
{
    for (LLVMUseRef use; (use = LLVMGetFirstUse(kept.local));) {
        LLVMValueRef user = LLVMGetUser(use);
        LLVMPositionBuilderBefore(j->ir.at, user);
        LLVMSetCurrentDebugLocation2(j->ir.at, NULL);
        for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(user); i++)
            if (LLVMGetOperand(user, i) == kept.local)
                LLVMSetOperand(user, i, frame_field(j, kept.offset));
    }
}

static void call_joint(struct joining *j, LLVMValueRef call, const struct member *callee)
{
    struct ir *ir = &j->ir;
    unsigned count = LLVMCountParams(j->joint), which = (unsigned)(callee - j->members.items);
    LLVMValueRef *arguments = NEW_ARRAY(j->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        unsigned own = i - callee->first_parameter;
        arguments[i] = own < LLVMGetNumArgOperands(call)
                           ? LLVMGetOperand(call, own)
                           : LLVMGetUndef(LLVMTypeOf(LLVMGetParam(j->joint, i)));
    }
    int64_t sites = j->module->plan->sites.count;
    arguments[WHICH] = ir_i32(ir, which);
    arguments[FIRST_CALL] = ir_i32(
        ir, sites * (sites + 1) > INT32_MAX ? 0 : sites * (guard_marked_site(call, CALL_MARK) + 1));
    LLVMPositionBuilderBefore(ir->at, call);
    LLVMValueRef results = ir_call(ir, j->joint, arguments, count);
    ir_replace(call,
               LLVMGetFirstUse(call) ? LLVMBuildExtractValue(ir->at, results, which, "") : NULL);
}

static void build_joint(struct joining *j)
{
    struct ir *ir = &j->ir;
    declare_joint(j);
    begin_joint(j);
    EACH (kept, j->kept)
        move_to_frame(j, *kept);
    EACH (member, j->members) {
        VECTOR(LLVMValueRef) instructions = {0};
        EACH_BLOCK (block, member->function)
            EACH_INSTRUCTION (instruction, block)
                *APPEND(j->arena, instructions) = instruction;
        take_in(j, member);
        EACH (instruction, instructions)
            rewrite(j, member, *instruction);
    }
    EACH_BLOCK (block, j->joint) {
        LLVMValueRef fault = LLVMGetPreviousInstruction(LLVMGetBasicBlockTerminator(block));
        if (!fault || !ir_is_call_of(fault, FAULT_NAME))
            continue;
        LLVMPositionBuilderBefore(ir->at, fault);
        LLVMSetOperand(
            fault, 0,
            LLVMBuildAdd(ir->at, LLVMGetOperand(fault, 0), LLVMGetParam(j->joint, FIRST_CALL), ""));
    }
    EACH (member, j->members) {
        for (LLVMUseRef use; (use = LLVMGetFirstUse(member->function));)
            call_joint(j, LLVMGetUser(use), member);
        LLVMDeleteFunction(member->function);
    }
}

static bool inline_calls(struct joining *j)
{
    /* The inliner drops what nothing calls, as the entry does not yet. */
    static const char *const roots[] = {BODY_NAME, COMBINE_NAME};
    LLVMValueRef functions[COUNT_OF(roots)];
    for (int i = 0; i < COUNT_OF(roots); i++)
        if ((functions[i] = LLVMGetNamedFunction(j->ir.module, roots[i])))
            LLVMSetLinkage(functions[i], LLVMExternalLinkage);
    bool done = run_passes(j->ir.module, NULL, "always-inline,function(mem2reg)", j->error);
    for (int i = 0; i < COUNT_OF(roots); i++)
        if (functions[i])
            LLVMSetLinkage(functions[i], LLVMInternalLinkage);
    return done;
}

static void flatten(struct arena *arena, void *data)
{
    struct joining *j = data;
    j->arena = arena;
    if (!inlining_fits(j->ir.module,
                       j->module->plan->where ? j->module->plan->where : j->module->origin,
                       j->error))
        return;
    struct map *callers = NULL;
    EACH_FUNCTION (function, j->ir.module) {
        if (LLVMIsDeclaration(function) || !leads_to(arena, &callers, function, function))
            continue;
        APPEND(arena, j->members)->function = function;
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                       ir_attribute_kind("alwaysinline"));
    }
    chains_prepare(&j->ir);
    if (!inline_calls(j))
        return;
    chains_complete(arena, &j->ir, j->module->plan);
    EACH (member, j->members) {
        if (!demote_values(j, member->function))
            return;
        lay_out_frame(j, member->function);
    }
    if (j->members.count && choose_depth(j)) {
        j->module->plan->heavy = j->module->plan->recurses = true;
        build_joint(j);
        j->succeeded = inline_calls(j);
    }
    j->succeeded |= !j->members.count;
}

bool flatten_calls(struct module *module, bool checks_depth, rille_error **error)
{
    bool has_calls = false;
    EACH_FUNCTION (function, module->ir)
        has_calls |= !LLVMIsDeclaration(function) && LLVMGetFirstUse(function);
    if (!has_calls || module->plan->kind == ENTRY_FUNCTION)
        return true;
    struct joining j = {.module = module,
                        .checks_depth = checks_depth,
                        .error = error,
                        .ir = ir_open(module->ir),
                        .frame_alignment = sizeof(int32_t)};
    bool done = with_arena(flatten, &j, error) && j.succeeded;
    ir_close(&j.ir);
    return done;
}
