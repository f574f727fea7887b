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

static LLVMMetadataRef describe_at(struct debug *debug, const char *name,
                                   const rille_location *where)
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
        scope->subprogram = describe_at(debug, scope->name, &where->public);
        LLVMSetSubprogram(scope->function, scope->subprogram);
    }
    if (caller && (!caller->callee || !is_in(caller->callee_location, &where->public))) {
        caller->callee = describe_at(debug, where->public.function, &where->public);
        caller->callee_location = &where->public;
    }
    where->scope = scope;
    return where->node = LLVMDIBuilderCreateDebugLocation(
               ir->context, (unsigned)where->public.line, (unsigned)where->public.column,
               caller ? caller->callee : scope->subprogram, inlined_at);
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
