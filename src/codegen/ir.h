/* Small conveniences over LLVM's C API, for everything that writes or reads IR. */
#ifndef RILLE_CODEGEN_IR_H
#define RILLE_CODEGEN_IR_H

#include <llvm-c/Core.h>

#include "base/arena.h"
#include "rille.h"

#define EACH_FUNCTION(function, module)                                                            \
    for (LLVMValueRef function = LLVMGetFirstFunction(module); (function);                         \
         (function) = LLVMGetNextFunction(function))
#define EACH_BLOCK(block, function)                                                                \
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); (block);                      \
         (block) = LLVMGetNextBasicBlock(block))
#define EACH_INSTRUCTION(instruction, block)                                                       \
    for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); (instruction);                 \
         (instruction) = LLVMGetNextInstruction(instruction))
#define EACH_USE(use, value)                                                                       \
    for (LLVMUseRef use = LLVMGetFirstUse(value); (use); (use) = LLVMGetNextUse(use))

/* A list of values, as the two arguments that a call takes. */
#define VALUES(...)                                                                                \
    (LLVMValueRef[]){__VA_ARGS__},                                                                 \
        (unsigned)(sizeof((LLVMValueRef[]){__VA_ARGS__}) / sizeof(LLVMValueRef))

enum { GENERIC_SPACE = 0, GLOBAL_SPACE = 1, SHARED_SPACE = 3 };

/* A module, and a place in it at which instructions are added. */
struct ir {
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef at;
    LLVMTypeRef nothing, i1, i8, i32, i64, f64, pointer;
};

struct ir ir_open(LLVMModuleRef module);
void ir_close(struct ir *ir);

/* The type of anything but an array in a register, and in memory, where a bool is a byte. */
LLVMTypeRef ir_type(const struct ir *ir, const rille_type *type);
LLVMTypeRef ir_memory_type(const struct ir *ir, const rille_type *type);
LLVMValueRef ir_to_memory(struct ir *ir, const rille_type *type, LLVMValueRef value);
LLVMValueRef ir_from_memory(struct ir *ir, const rille_type *type, LLVMValueRef value);
LLVMValueRef ir_load(struct ir *ir, const rille_type *type, LLVMValueRef address);
LLVMValueRef ir_store(struct ir *ir, const rille_type *type, LLVMValueRef address,
                      LLVMValueRef value);

/* The number or address that a rille_datum with these 64 bits holds, and the reverse. */
LLVMValueRef ir_from_datum(struct ir *ir, const rille_type *type, LLVMValueRef bits);
LLVMValueRef ir_to_datum(struct ir *ir, const rille_type *type, LLVMValueRef value);

/* The same for any value but an array, as the i64 that its bytes fill. */
LLVMValueRef ir_from_words(struct ir *ir, const rille_type *type, const LLVMValueRef *words);
void ir_to_words(struct ir *ir, const rille_type *type, LLVMValueRef value, LLVMValueRef *words);

LLVMValueRef ir_i32(const struct ir *ir, int64_t value);
LLVMValueRef ir_i64(const struct ir *ir, int64_t value);
LLVMValueRef ir_address(const struct ir *ir, const void *address);
/* An integer of the same type as `other`. */
LLVMValueRef ir_like(LLVMValueRef other, int64_t value);
LLVMValueRef ir_divide_up(struct ir *ir, LLVMValueRef amount, LLVMValueRef parts);
LLVMValueRef ir_offset(struct ir *ir, LLVMValueRef address, size_t bytes);
LLVMValueRef ir_element(struct ir *ir, LLVMTypeRef element, LLVMValueRef base, LLVMValueRef index);

LLVMValueRef ir_function(const struct ir *ir);
/* A new block just after the current one. */
LLVMBasicBlockRef ir_block(struct ir *ir);
/* Stack memory of the current function. */
LLVMValueRef ir_local(struct ir *ir, LLVMTypeRef type);
LLVMValueRef ir_read_local(struct ir *ir, LLVMValueRef local);

/* `attributes` are names with spaces between; "memory" means that the function touches none. */
void ir_add_attributes(LLVMValueRef function, LLVMAttributeIndex index, const char *attributes);
/* Marks a parameter or result, of a function or a call, as widened the way C widens it. */
void ir_extend_as_c(LLVMValueRef function, LLVMAttributeIndex index, const rille_type *type);
LLVMValueRef ir_call(struct ir *ir, LLVMValueRef function, LLVMValueRef *arguments, unsigned count);
/* Calls a function by name, declaring it to fit the arguments if it is new. */
LLVMValueRef ir_call_named(struct ir *ir, const char *name, const char *attributes,
                           LLVMTypeRef result, LLVMValueRef *arguments, unsigned count);
/* Calls an intrinsic that is overloaded, if at all, on the type of its first argument. */
LLVMValueRef ir_intrinsic(struct ir *ir, const char *name, LLVMValueRef *arguments, unsigned count);
bool ir_is_call_of(LLVMValueRef value, const char *name);
/* Whether the call has no effect, and its result depends on its operands and its thread alone. */
bool ir_is_pure_call(LLVMValueRef call);
/* Whether it may do more than give a value from plain memory. */
bool ir_has_effect(LLVMValueRef instruction);
bool ir_is_plain_load(LLVMValueRef instruction);
/* Roughly how many instructions it becomes. */
int ir_weight(LLVMValueRef instruction);
/* A call of the named function, with the builder just before it; or NULL. `within` is the function
 * to look in, or NULL for all. The call must be replaced before asking again. */
LLVMValueRef ir_go_to_call(struct ir *ir, LLVMValueRef within, const char *name);
/* Erases the instruction. `value` takes its place, if anything uses it. */
void ir_replace(LLVMValueRef instruction, LLVMValueRef value);
/* Moves all that is before the instruction, and the ways into its block, to a new block, which the
 * caller is to end. Returns the old one. */
LLVMBasicBlockRef ir_split_before(struct ir *ir, LLVMValueRef instruction);
unsigned ir_attribute_kind(const char *name);
const char *ir_name(LLVMValueRef value);

void ir_set_metadata(const struct ir *ir, LLVMValueRef instruction, const char *kind,
                     LLVMMetadataRef node);
LLVMValueRef ir_metadata(LLVMValueRef instruction, const char *kind);
LLVMMetadataRef ir_string_node(const struct ir *ir, const char *text);
/* A node that equals no other, whose first operand is itself and whose second is `operand`. */
LLVMMetadataRef ir_unique_node(const struct ir *ir, LLVMMetadataRef operand);

/* for (index = first; index < end; index += step), signed and without overflow. */
struct ir_loop {
    LLVMValueRef index, step;
    LLVMBasicBlockRef exit;
};

struct ir_loop ir_loop_begin(struct ir *ir, LLVMValueRef first, LLVMValueRef end,
                             LLVMValueRef step);
/* Returns the branch that goes round again. */
LLVMValueRef ir_loop_end(struct ir *ir, struct ir_loop loop);

/* Marks such a branch, of a loop that would not repay the time for compiling copies of it. */
void ir_keep_rolled(struct ir *ir, LLVMValueRef again);
/* Nor is it vectorised. */
void ir_keep_plain(struct ir *ir, LLVMValueRef again);
void ir_unroll(struct ir *ir, LLVMValueRef again, int rounds);

/* Moves into a block that runs if the condition holds. Returns the block that runs otherwise. */
LLVMBasicBlockRef ir_if(struct ir *ir, LLVMValueRef condition);
/* Jumps to `block` and moves there. */
void ir_continue_in(struct ir *ir, LLVMBasicBlockRef block);

/* In instructions. */
int ir_size_of(LLVMValueRef function);

/* Leaves the buffer for an arena that jumps to dispose of. */
struct blob buffer_kept_in(struct arena *arena, LLVMMemoryBufferRef buffer);

#endif
