/* Whether vectors would be faster. They are not where an inner loop mostly follows addresses that
 * differ in each lane. The costs are rough cycles for one thread. */
#include "codegen/strands.h"
#include "codegen/widening.h"

static const double plain_cost = 0.35, choice_cost = 2, call_cost = 15, meeting_cost = 15;
static const double gather_cost = 3, repeat_cost = 1.5, vector_share = 1.0 / 12;
static const double rounds_in_loop = 8, idle_lanes = 1.5;

static double scalar_cost(LLVMValueRef instruction)
{
    if (meeting_of(instruction) >= 0)
        return meeting_cost;
    bool is_library_call =
        LLVMIsACallInst(instruction) && ir_name(LLVMGetCalledValue(instruction))[0] == '_';
    return is_library_call ? call_cost : LLVMIsAPHINode(instruction) ? 0 : plain_cost;
}

static double vector_cost(struct widening *w, LLVMValueRef instruction)
{
    if (LLVMIsALoadInst(instruction) || LLVMIsAStoreInst(instruction)) {
        LLVMValueRef address = LLVMGetOperand(instruction, LLVMIsAStoreInst(instruction) != NULL);
        if (!is_uniform(w, address) && !is_consecutive(w, instruction))
            return gather_cost;
    }
    if (LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction))
        return repeat_cost;
    bool is_wide_call = LLVMIsACallInst(instruction) && LLVMTypeOf(instruction) == w->ir->f64 &&
                        !LLVMIsAIntrinsicInst(instruction);
    return is_wide_call ? call_cost + repeat_cost : scalar_cost(instruction) * vector_share;
}

bool widening_pays(struct widening *w)
{
    double scalar = 0, vector = 0;
    EACH (block, w->order) {
        double runs = 1, waste = 1;
        for (const struct region *region = w->blocks[*block].region; region;
             region = region->outer) {
            runs *= region->head >= 0 ? rounds_in_loop : 1;
            waste *= region->head >= 0 && region->is_divergent ? idle_lanes : 1;
        }
        const struct region *ended = w->blocks[*block].ended;
        scalar += ended && ended->is_divergent && ended->head < 0 ? runs * choice_cost : 0;
        EACH_INSTRUCTION (instruction, w->flow.blocks[*block].llvm) {
            scalar += runs * scalar_cost(instruction);
            vector += runs * waste * vector_cost(w, instruction);
        }
    }
    return vector < scalar;
}
