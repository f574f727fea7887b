#include "codegen/debug.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "codegen/module.h"

static void start_writer(struct debug *debug, const struct ir *ir)
{
    debug->writer = LLVMCreateDIBuilder(ir->module);
    debug->unit = NULL;
    debug->function_type =
        LLVMDIBuilderCreateSubroutineType(debug->writer, NULL, NULL, 0, LLVMDIFlagZero);
}

void debug_open(struct debug *debug, const struct ir *ir)
{
    static const char version[] = "Debug Info Version";
    start_writer(debug, ir);
    if (!LLVMGetModuleFlag(ir->module, version, sizeof version - 1))
        LLVMAddModuleFlag(ir->module, LLVMModuleFlagBehaviorWarning, version, sizeof version - 1,
                          LLVMValueAsMetadata(ir_i32(ir, LLVMDebugMetadataVersion())));
}

void debug_close(struct debug *debug)
{
    if (!debug->writer)
        return;
    LLVMDIBuilderFinalize(debug->writer);
    LLVMDisposeDIBuilder(debug->writer);
    debug->writer = NULL;
}

static LLVMMetadataRef describe_function(struct debug *debug, const char *name,
                                         LLVMMetadataRef file, unsigned line)
{
    static const char producer[] = "rille";
    /* With line tables alone, LLVM leaves out the functions that have nothing inlined in them. */
    if (!debug->unit)
        debug->unit = LLVMDIBuilderCreateCompileUnit(
            debug->writer, LLVMDWARFSourceLanguageC, file, producer, sizeof producer - 1, true, "",
            0, 0, "", 0, LLVMDWARFEmissionFull, 0, false, false, "", 0, "", 0);
    return LLVMDIBuilderCreateFunction(debug->writer, file, name, strlen(name), "", 0, file, line,
                                       debug->function_type, true, true, line, LLVMDIFlagZero,
                                       true);
}

LLVMMetadataRef debug_describe(struct debug *debug, const char *name, const rille_location *where)
{
    LLVMMetadataRef file =
        LLVMDIBuilderCreateFile(debug->writer, where->file, strlen(where->file), "", 0);
    return describe_function(debug, name ? name : "?", file, (unsigned)where->line);
}

static bool is_in(const rille_location *known, const rille_location *where)
{
    return strcmp(known->file, where->file) == 0 &&
           strcmp(known->function ? known->function : "", where->function ? where->function : "") ==
               0;
}

static LLVMMetadataRef node_for(struct debug *debug, const struct ir *ir, struct debug_scope *scope,
                                struct location *where)
{
    if (where->scope == scope)
        return where->node;
    struct location *caller = (struct location *)where->public.caller;
    LLVMMetadataRef inlined_at = caller ? node_for(debug, ir, scope, caller) : NULL;
    if (!caller && !scope->subprogram) {
        scope->first_location = &where->public;
        scope->subprogram = debug_describe(debug, scope->name, &where->public);
        LLVMSetSubprogram(scope->function, scope->subprogram);
    }
    if (caller && (!caller->callee || !is_in(caller->callee_location, &where->public))) {
        caller->callee = debug_describe(debug, where->public.function, &where->public);
        caller->callee_location = &where->public;
    }
    LLVMMetadataRef within = caller ? caller->callee : scope->subprogram;
    const char *file = where->public.file;
    if (!caller && strcmp(file, scope->first_location->file) != 0)
        within = LLVMDIBuilderCreateLexicalBlockFile(
            debug->writer, within,
            LLVMDIBuilderCreateFile(debug->writer, file, strlen(file), "", 0), 0);
    where->scope = scope;
    return where->node =
               LLVMDIBuilderCreateDebugLocation(ir->context, (unsigned)where->public.line,
                                                (unsigned)where->public.column, within, inlined_at);
}

void debug_locate(struct debug *debug, struct ir *ir, struct debug_scope *scope,
                  struct location *where)
{
    /* Once a function is described, each call in it must have some location. */
    LLVMSetCurrentDebugLocation2(
        ir->at, where ? node_for(debug, ir, scope, where)
                : scope->subprogram
                    ? LLVMDIBuilderCreateDebugLocation(ir->context, 0, 0, scope->subprogram, NULL)
                    : NULL);
}

void debug_locate_entry(struct ir *ir, LLVMValueRef entry)
{
    LLVMMetadataRef body = LLVMGetSubprogram(LLVMGetNamedFunction(ir->module, BODY_NAME));
    LLVMSetCurrentDebugLocation2(ir->at, NULL);
    if (!body)
        return;
    struct debug debug;
    start_writer(&debug, ir);
    LLVMMetadataRef subprogram = describe_function(&debug, ir_name(entry), LLVMDIScopeGetFile(body),
                                                   LLVMDISubprogramGetLine(body));
    debug_close(&debug);
    LLVMSetSubprogram(entry, subprogram);
    LLVMSetCurrentDebugLocation2(
        ir->at, LLVMDIBuilderCreateDebugLocation(ir->context, 0, 0, subprogram, NULL));
}

static LLVMValueRef operand_of(LLVMValueRef node, unsigned position)
{
    LLVMValueRef operands[LLVMGetMDNodeNumOperands(node)];
    LLVMGetMDNodeOperands(node, operands);
    return operands[position];
}

struct debug_place debug_place_of(LLVMContextRef context, LLVMMetadataRef location)
{
    enum { ENCLOSING_SCOPE = 1, NAME = 2 }; /* operands that the C API has no other way to */
    LLVMMetadataRef scope = LLVMDILocationGetScope(location), file = LLVMDIScopeGetFile(scope);
    LLVMValueRef function = LLVMMetadataAsValue(context, scope);
    while (LLVMGetMetadataKind(LLVMValueAsMetadata(function)) != LLVMDISubprogramMetadataKind)
        function = operand_of(function, ENCLOSING_SCOPE);
    LLVMValueRef name = operand_of(function, NAME);
    unsigned length = 0;
    /* LLVM ends each of these strings with a zero. */
    const char *path = file ? LLVMDIFileGetFilename(file, &length) : NULL;
    return (struct debug_place){{length ? path : "?", (int)LLVMDILocationGetLine(location),
                                 (int)LLVMDILocationGetColumn(location),
                                 name ? LLVMGetMDString(name, &length) : NULL, NULL},
                                LLVMDILocationGetInlinedAt(location)};
}
