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
    double largest;
    LLVMValueRef too_deep; /* a function on a chain of calls that is */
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
    if (own.depth && own.size > s->largest)
        s->largest = own.size;
    if (!s->too_deep && level + own.depth > MOST_NESTING)
        s->too_deep = function;
    return *kept = own;
}

static void measure_all(struct arena *arena, void *data)
{
    struct survey *s = data;
    s->arena = arena;
    EACH_FUNCTION (function, s->module)
        measure(s, function, 0);
}

/* A module as a whole has no line, but its functions do. */
static bool refuse_depth(LLVMValueRef function, const rille_location *where, rille_error **error)
{
    unsigned length;
    rille_location own = {LLVMGetDebugLocFilename(function, &length),
                          .line = (int)LLVMGetDebugLocLine(function)};
    return fail_at(error, RILLE_ERROR_REFUSED, (where && where->line) || !own.line ? where : &own,
                   "calls nest more than %d deep, through '%s'; use a loop", MOST_NESTING,
                   ir_name(function));
}

bool inlining_fits(LLVMModuleRef module, const rille_location *where, rille_error **error)
{
    struct survey s = {.module = module};
    if (!with_arena(measure_all, &s, error))
        return false;
    if (s.too_deep)
        return refuse_depth(s.too_deep, where, error);
    return s.largest <= MOST_INSTRUCTIONS ||
           fail_at(error, RILLE_ERROR_REFUSED, where,
                   "this would have more than %d instructions once its calls are inlined; split "
                   "it, or use loops",
                   MOST_INSTRUCTIONS);
}
