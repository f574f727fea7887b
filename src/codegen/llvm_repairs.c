/* Keeps LLVM from a wrong rewrite that no IR can steer it away from.
 *
 * It turns max(max(x, c), c) into max(x, c) even where the inner comparison passes a NaN on and the
 * outer one removes it. Any two clamps to one constant can come to that, however they were written.
 * So the linker sends LLVM's own calls of matchSelectPattern here (see cmake/llvm.cmake), and a
 * choice that passes a NaN on is not recognised as a minimum or maximum. */
#include <llvm-c/Types.h>
#include <stdbool.h>

/* llvm::SelectPatternResult */
struct select_pattern {
    int flavor;
    enum { NAN_NOT_APPLICABLE, NAN_IS_PASSED_ON } nan_behavior;
    bool is_ordered;
};

typedef struct select_pattern matcher(LLVMValueRef value, LLVMValueRef *left, LLVMValueRef *right,
                                      int *cast, unsigned depth);

matcher match_as_llvm_does __asm__("__real_" LLVM_SELECT_MATCHER);
matcher match_with_care __asm__("__wrap_" LLVM_SELECT_MATCHER);

struct select_pattern match_with_care(LLVMValueRef value, LLVMValueRef *left, LLVMValueRef *right,
                                      int *cast, unsigned depth)
{
    struct select_pattern found = match_as_llvm_does(value, left, right, cast, depth);
    return found.nan_behavior == NAN_IS_PASSED_ON ? (struct select_pattern){0} : found;
}

/* Nor may LLVM's statics be destroyed at exit, while another thread compiles. */
int register_no_destructor(void) __asm__("__wrap___cxa_atexit");

int register_no_destructor(void)
{
    return 0;
}
