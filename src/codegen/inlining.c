#include "codegen/inlining.h"

#include "base/error.h"
#include "base/types.h"
#include "codegen/flow.h"

enum { MOST_INSTRUCTIONS = 1 << 20 };

struct measure {
    double size; /* 0 while it is being found, as it is for a call that recurses */
    int depth;
};

struct survey {
    LLVMModuleRef module;
    struct arena *arena;
    struct map *measures;
    struct measure most;
};

static bool is_inlined(LLVMValueRef callee)
{
    return LLVMIsAFunction(callee) && !LLVMIsDeclaration(callee) &&
           LLVMGetEnumAttributeAtIndex(callee, LLVMAttributeFunctionIndex,
                                       ir_attribute_kind("alwaysinline"));
}

static struct measure measure(struct survey *s, LLVMValueRef function, int level)
{
    void **slot = value_slot(s->arena, &s->measures, function);
    if (*slot)
        return *(struct measure *)*slot;
    struct measure *kept = *slot = NEW(s->arena, struct measure), own = {0};
    EACH_BLOCK (block, function) {
        EACH_INSTRUCTION (instruction, block) {
            own.size++;
            if (level > MOST_NESTING || !LLVMIsACallInst(instruction) ||
                !is_inlined(LLVMGetCalledValue(instruction)))
                continue;
            struct measure inner = measure(s, LLVMGetCalledValue(instruction), level + 1);
            own.size += inner.size;
            own.depth = inner.depth < own.depth ? own.depth : inner.depth + 1;
        }
    }
    if (own.depth && own.size > s->most.size)
        s->most.size = own.size;
    if (own.depth > s->most.depth)
        s->most.depth = own.depth;
    return *kept = own;
}

static void measure_all(struct arena *arena, void *data)
{
    struct survey *s = data;
    s->arena = arena;
    EACH_FUNCTION (function, s->module)
        measure(s, function, 0);
}

bool inlining_fits(LLVMModuleRef module, const rille_location *where, rille_error **error)
{
    struct survey s = {.module = module};
    if (!with_arena(measure_all, &s, error))
        return false;
    if (s.most.depth > MOST_NESTING)
        return fail_at(error, RILLE_ERROR_REFUSED, where,
                       "calls nest more than %d deep; use a loop", MOST_NESTING);
    return s.most.size <= MOST_INSTRUCTIONS ||
           fail_at(error, RILLE_ERROR_REFUSED, where,
                   "this would have more than %d instructions once its calls are inlined; split "
                   "it, or use loops",
                   MOST_INSTRUCTIONS);
}
