/* LLVM's passes trust metadata, and its verifier looks at only some kinds. The rest is dropped,
 * since no metadata changes what a program means. */
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "intake/foreign.h"

enum { MOST_LOOP_HINTS = 32, DEEPEST_NODE = 64 };

struct sifting {
    LLVMModuleRef module;
    struct arena *arena;
    struct map *verdicts; /* a plain node has itself */
};

static unsigned kind_named(LLVMContextRef context, const char *name)
{
    return LLVMGetMDKindIDInContext(context, name, (unsigned)strlen(name));
}

static bool is_tuple(LLVMValueRef node)
{
    return node && LLVMGetMetadataKind(LLVMValueAsMetadata(node)) == LLVMMDTupleMetadataKind;
}

/* The operands of a tuple, if it has at most `most`; otherwise none. */
static unsigned operands_of(LLVMValueRef node, LLVMValueRef *operands, unsigned most)
{
    if (!is_tuple(node) || LLVMGetMDNodeNumOperands(node) > most)
        return 0;
    LLVMGetMDNodeOperands(node, operands);
    return LLVMGetMDNodeNumOperands(node);
}

/* LLVM would follow a count, or a demand to unroll in full, whatever that took. */
static bool is_loop_hint(LLVMValueRef node)
{
    static const char *const flags[] = {"llvm.loop.mustprogress", "llvm.loop.unroll.disable",
                                        "llvm.loop.unroll.enable",
                                        "llvm.loop.unroll.runtime.disable"};
    if (node && LLVMGetMetadataKind(LLVMValueAsMetadata(node)) == LLVMDILocationMetadataKind)
        return true;
    LLVMValueRef parts[2];
    unsigned count = operands_of(node, parts, COUNT_OF(parts)), length;
    const char *name = count && parts[0] ? LLVMGetMDString(parts[0], &length) : NULL;
    if (name && count == 2)
        return LLVMIsAConstantInt(parts[1]) && LLVMGetIntTypeWidth(LLVMTypeOf(parts[1])) <= 32 &&
               LLVMConstIntGetZExtValue(parts[1]) <= 1;
    for (int i = 0; name && i < COUNT_OF(flags); i++)
        if (strcmp(name, flags[i]) == 0)
            return true;
    return false;
}

static bool describes_loop(LLVMValueRef node)
{
    LLVMValueRef hints[1 + MOST_LOOP_HINTS];
    unsigned count = operands_of(node, hints, COUNT_OF(hints));
    for (unsigned i = 1; i < count; i++)
        if (!is_loop_hint(hints[i]))
            return false;
    return count && hints[0] == node;
}

/* Whether it has only strings, constants and such nodes. The verifier lets debug information stand
 * in for a type, which then changes as that is pruned. */
static bool is_plain_node(struct sifting *s, LLVMValueRef node, int depth)
{
    if (node && (LLVMIsAMDString(node) || LLVMIsAConstant(node)))
        return true;
    if (!is_tuple(node) || !depth)
        return false;
    void **verdict = value_slot(s->arena, &s->verdicts, node);
    if (!*verdict) {
        *verdict = node;
        unsigned count = LLVMGetMDNodeNumOperands(node);
        LLVMValueRef *operands = NEW_ARRAY(s->arena, LLVMValueRef, count);
        LLVMGetMDNodeOperands(node, operands);
        for (unsigned i = 0; i < count && *verdict == node; i++)
            if (!is_plain_node(s, operands[i], depth - 1))
                *verdict = s;
    }
    return *verdict == node;
}

static bool is_safe(struct sifting *s, unsigned kind, LLVMValueRef node)
{
    LLVMContextRef context = LLVMGetModuleContext(s->module);
    static const char *const verified[] = {"tbaa",    "alias.scope",   "noalias", "range",
                                           "nonnull", "align",         "prof",    "fpmath",
                                           "noundef", "invariant.load"};
    for (int i = 0; i < COUNT_OF(verified); i++)
        if (kind == kind_named(context, verified[i]))
            return is_plain_node(s, node, DEEPEST_NODE);
    /* Despite its name, the call that lists metadata gives the location too. */
    if (kind == kind_named(context, "dbg"))
        return true;
    return kind == kind_named(context, "llvm.loop") && describes_loop(node);
}

static void drop_from(struct sifting *s, LLVMValueRef instruction)
{
    size_t count;
    LLVMValueMetadataEntry *all =
        LLVMInstructionGetAllMetadataOtherThanDebugLoc(instruction, &count);
    /* The arena may jump, so the list is given back first. */
    unsigned kinds[count + 1];
    for (unsigned i = 0; i < count; i++)
        kinds[i] = LLVMValueMetadataEntriesGetKind(all, i);
    LLVMDisposeValueMetadataEntries(all);
    for (unsigned i = 0; i < count; i++)
        if (!is_safe(s, kinds[i], LLVMGetMetadata(instruction, kinds[i])))
            LLVMSetMetadata(instruction, kinds[i], NULL);
}

static void drop_from_global(LLVMValueRef global)
{
    LLVMMetadataRef subprogram = LLVMIsAFunction(global) ? LLVMGetSubprogram(global) : NULL;
    LLVMGlobalClearMetadata(global);
    if (subprogram)
        LLVMSetSubprogram(global, subprogram);
}

/* The parser has made attributes of those that it knows. LLVM passes over one that is of nothing.
 */
static void disown_annotations(const struct sifting *s)
{
    static const char name[] = "nvvm.annotations";
    unsigned count = LLVMGetNamedMetadataNumOperands(s->module, name);
    LLVMValueRef *nodes = NEW_ARRAY(s->arena, LLVMValueRef, count);
    LLVMGetNamedMetadataOperands(s->module, name, nodes);
    for (unsigned i = 0; i < count; i++)
        if (LLVMGetMDNodeNumOperands(nodes[i]))
            LLVMReplaceMDNodeOperandWith(nodes[i], 0, NULL);
}

static void sift(struct arena *arena, void *module)
{
    struct sifting s = {module, arena, NULL};
    disown_annotations(&s);
    EACH_GLOBAL (global, s.module)
        drop_from_global(global);
    EACH_FUNCTION (function, s.module) {
        drop_from_global(function);
        EACH_BLOCK (block, function)
            EACH_INSTRUCTION (instruction, block)
                drop_from(&s, instruction);
    }
}

bool drop_unverified_metadata(LLVMModuleRef module, rille_error **error)
{
    return with_arena(sift, module, error);
}
