/* Reads, checks and links IR. */
#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Support.h>
#include <stdio.h>
#include <string.h>

#include "codegen/passes.h"
#include "intake/foreign.h"

struct reading {
    struct library *library;
    struct module *module; /* for its context */
    rille_error **error;
    const char *bytes;
    size_t size;
    const struct library *const *parts;
    int count;
};

LLVMModuleRef library_open(const struct library *library, LLVMContextRef context)
{
    LLVMModuleRef module = NULL;
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(
        library->bitcode.bytes, library->bitcode.size, "", false);
    /* Faults use the names. */
    LLVMContextSetDiscardValueNames(context, false);
    LLVMParseBitcodeInContext2(context, buffer, &module);
    LLVMDisposeMemoryBuffer(buffer);
    return module;
}

bool is_kernel(LLVMValueRef function)
{
    return LLVMGetFunctionCallConv(function) == LLVMPTXKernelCallConv;
}

/* ---- Symbols ---- */

static bool has_attribute(LLVMValueRef function, LLVMAttributeIndex index, const char *name)
{
    return LLVMGetEnumAttributeAtIndex(function, index, ir_attribute_kind(name));
}

static const rille_type *type_for(LLVMValueRef function, LLVMAttributeIndex index, LLVMTypeRef type)
{
    LLVMModuleRef module = LLVMGetGlobalParent(function);
    LLVMAttributeRef copied =
        LLVMGetEnumAttributeAtIndex(function, index, ir_attribute_kind("byval"));
    if (copied)
        return type_of_size(size_of(module, LLVMGetTypeAttributeValue(copied)));
    switch (LLVMGetTypeKind(type)) {
    case LLVMPointerTypeKind:
        return rille_pointer_type(NULL, NULL);
    case LLVMFloatTypeKind:
        return TYPE(F32);
    case LLVMDoubleTypeKind:
        return TYPE(F64);
    case LLVMIntegerTypeKind:
        for (rille_kind kind = RILLE_I8; kind <= RILLE_I64; kind += 2)
            if (bits_of(rille_scalar_type(kind)) == LLVMGetIntTypeWidth(type))
                return rille_scalar_type(kind + has_attribute(function, index, "zeroext"));
        if (LLVMGetIntTypeWidth(type) == 1)
            return TYPE(BOOL);
        break;
    default:
        break;
    }
    return LLVMTypeIsSized(type) ? type_of_size(size_of(module, type)) : NULL;
}

static void add_symbol(struct symbols *symbols, LLVMValueRef function)
{
    LLVMTypeRef type = LLVMGlobalGetValueType(function), result = LLVMGetReturnType(type);
    unsigned count = LLVMCountParams(function), length = 0;
    const rille_type **types = NEW_ARRAY(&symbols->arena, const rille_type *, count);
    const char **names = NEW_ARRAY(&symbols->arena, const char *, count);
    for (unsigned i = 0; i < count; i++) {
        types[i] = type_for(function, i + 1, LLVMTypeOf(LLVMGetParam(function, i)));
        names[i] = ir_name(LLVMGetParam(function, i));
    }
    const char *file = LLVMGetDebugLocFilename(function, &length);
    rille_location where = {.file = length ? file : symbols->where.file,
                            .line = (int)LLVMGetDebugLocLine(function)};
    symbols_add(symbols, (rille_symbol){ir_name(function), is_kernel(function), NULL}, where,
                type_for(function, LLVMAttributeReturnIndex, result), types, names, (int)count,
                LLVMIsFunctionVarArg(type));
    LLVMAttributeRef hidden = LLVMGetEnumAttributeAtIndex(function, 1, ir_attribute_kind("sret"));
    if (hidden)
        symbols->details.items[symbols->details.count - 1].result_in_memory =
            size_of(LLVMGetGlobalParent(function), LLVMGetTypeAttributeValue(hidden));
}

static bool keep(struct reading *r, LLVMModuleRef module)
{
    struct library *library = r->library;
    library->is_for_host = starts_with(LLVMGetTarget(module), "x86_64-");
    list_variables(library, module);
    EACH_FUNCTION (function, module) {
        LLVMLinkage linkage = LLVMGetLinkage(function);
        if (!LLVMIsDeclaration(function) && *ir_name(function) &&
            (is_kernel(function) ||
             (linkage != LLVMInternalLinkage && linkage != LLVMPrivateLinkage)))
            add_symbol(library->symbols, function);
    }
    library->bitcode =
        buffer_kept_in(&library->symbols->arena, LLVMWriteBitcodeToMemoryBuffer(module));
    return true;
}

/* ---- Reading ---- */

static bool refuse_at_line(const struct reading *r, int line, int column, const char *what,
                           const char *words)
{
    rille_location where = {
        .file = r->library->symbols->where.file, .line = line, .column = column};
    return fail_at(r->error, RILLE_ERROR_REFUSED, &where, "%s: %.*s", what,
                   (int)strcspn(words, "\n"), words);
}

static int line_of(const char *text, const char *place)
{
    int line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

static bool is_bitcode(const struct reading *r)
{
    return starts_with(r->bytes, "BC\xc0\xde") || starts_with(r->bytes, "\xde\xc0\x17\x0b");
}

static LLVMModuleRef parse(const struct reading *r)
{
    LLVMModuleRef module = NULL;
    char *complaint = NULL;
    const char *zero = memchr(r->bytes, 0, r->size);
    if (zero) {
        refuse_at_line(r, line_of(r->bytes, zero), 0, "this is not LLVM IR, PTX or a cubin",
                       "it has a zero byte");
        return NULL;
    }
    rille_location deep = {r->library->symbols->where.file,
                           .line = line_nested_too_deeply(r->bytes)};
    if (deep.line) {
        fail_at(r->error, RILLE_ERROR_REFUSED, &deep, "this IR nests more than %d deep",
                MOST_NESTING);
        return NULL;
    }
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(r->bytes, r->size, "ir", true);
    LLVMContextSetDiscardValueNames(r->module->context, false);
    if (LLVMParseIRInContext2(r->module->context, buffer, &module, &complaint)) {
        /* It begins "ir:LINE:COLUMN: error: ". */
        char *rest = complaint + strlen("ir:");
        int line = (int)strtol(rest, &rest, 10),
            column = line ? (int)strtol(rest + 1, NULL, 10) : 0;
        const char *words = strstr(complaint, "error: ");
        refuse_at_line(r, line, column, "this LLVM IR is not valid",
                       words ? words + strlen("error: ") : complaint);
    }
    LLVMDisposeMessage(complaint);
    LLVMDisposeMemoryBuffer(buffer);
    return module;
}

/* The verifier follows its complaint with the instructions to blame, the user of a value last. */
static int line_quoted_in(const char *complaint, const char *text)
{
    const char *found = NULL;
    for (const char *quote = strchrnul(complaint, '\n'); starts_with(quote, "\n  ");
         quote = strchrnul(quote + 1, '\n')) {
        /* The text need not have these, nor the same numbers in them. */
        static const char *const additions[] = {", align", ", !", " #"};
        size_t length = strcspn(quote + 3, "\n");
        for (int i = 0; i < COUNT_OF(additions); i++) {
            const char *addition = memmem(quote + 3, length, additions[i], strlen(additions[i]));
            length = addition ? (size_t)(addition - quote - 3) : length;
        }
        const char *place = memmem(text, strlen(text), quote + 3, length);
        found = place ? place : found;
    }
    return found ? line_of(text, found) : 0;
}

/* The verifier does not look closely at variables and types. */
static bool keep_only_lines(LLVMModuleRef module)
{
    return !LLVMVerifyModule(module, LLVMReturnStatusAction, NULL) &&
           run_passes(module, NULL, "strip-nonlinetable-debuginfo", NULL) &&
           !LLVMVerifyModule(module, LLVMReturnStatusAction, NULL);
}

static bool verify(const struct reading *r, LLVMModuleRef module, const char *text)
{
    char *complaint = NULL;
    /* As for LLVM's own tools, debug information that is broken is only dropped. */
    if (!keep_only_lines(module))
        LLVMStripModuleDebugInfo(module);
    bool is_valid = !LLVMVerifyModule(module, LLVMReturnStatusAction, &complaint) ||
                    refuse_at_line(r, line_quoted_in(complaint, text), 0,
                                   "this LLVM IR is not valid", complaint);
    LLVMDisposeMessage(complaint);
    return is_valid;
}

static bool refuse_word(const struct reading *r, const char *text, const char *word,
                        const char *what, const char *words)
{
    const char *place = strstr(text, word);
    return refuse_at_line(r, place ? line_of(text, place) : 0, 0, what, words);
}

static bool is_reserved(LLVMValueRef global)
{
    return starts_with(ir_name(global), "rille.") || starts_with(ir_name(global), "rille_runtime_");
}

static bool check_module(const struct reading *r, LLVMModuleRef module, const char *text)
{
    static const char reserved[] = "this name is one of rille's own",
                      unsupported[] = "rille does not take this";
    const char *triple = LLVMGetTarget(module);
    size_t length;
    if (*triple && !starts_with(triple, "nvptx64-") && !starts_with(triple, "x86_64-"))
        return refuse_word(r, text, "target triple",
                           "rille takes IR for nvptx64 or x86_64, and this is for", triple);
    if (*LLVMGetModuleInlineAsm(module, &length))
        return refuse_word(r, text, "module asm", unsupported, "assembly outside any function");
    if (LLVMGetFirstGlobalIFunc(module))
        return refuse_word(r, text, " ifunc ", unsupported, "an ifunc");
    EACH_FUNCTION (function, module)
        if (is_reserved(function))
            return refuse_word(r, text, ir_name(function), reserved, ir_name(function));
    EACH_GLOBAL (global, module) {
        if (is_reserved(global))
            return refuse_word(r, text, ir_name(global), reserved, ir_name(global));
        if (starts_with(ir_name(global), "llvm.global_") && strstr(ir_name(global), "tors") &&
            !LLVMIsNull(LLVMGetInitializer(global)))
            return refuse_word(
                r, text, ir_name(global), unsupported,
                "a global's constructor or destructor; call it from a function of your own");
    }
    return true;
}

/* What is left then refers to functions and variables by their one name. */
static void simplify_globals(LLVMModuleRef module)
{
    for (LLVMValueRef global = LLVMGetFirstGlobal(module), next; global; global = next) {
        next = LLVMGetNextGlobal(global);
        if (starts_with(ir_name(global), "llvm.") && !LLVMGetFirstUse(global))
            LLVMDeleteGlobal(global);
        else if (!*ir_name(global))
            LLVMSetValueName2(global, "unnamed", strlen("unnamed"));
    }
    for (LLVMValueRef alias = LLVMGetFirstGlobalAlias(module); alias;
         alias = LLVMGetNextGlobalAlias(alias))
        LLVMReplaceAllUsesWith(alias, LLVMAliasGetAliasee(alias));
}

/* Otherwise the parser itself verifies a module with debug information, prints, and gives up. The
 * option is safe to set, since our LLVM is nobody else's. */
static void leave_verifying_to_us(void)
{
    LLVMParseCommandLineOptions(2, (const char *[]){"rille", "-disable-auto-upgrade-debug-info"},
                                NULL);
}

static LLVMModuleRef read_checked(struct reading *r)
{
    LLVMModuleRef module = parse(r);
    if (!module || !drop_unverified_metadata(module, r->error))
        return NULL;
    const char *text = r->bytes;
    if (!verify(r, module, text) || !check_module(r, module, text) ||
        !locate_instructions(module, r->library->symbols->where.file, text, r->error))
        return NULL;
    simplify_globals(module);
    return module;
}

static bool read_on_trial(void *data)
{
    return read_checked(data);
}

static bool read_library(void *data)
{
    LLVMModuleRef module = read_checked(data);
    return module && keep(data, module);
}

static bool link_parts(void *data)
{
    struct reading *r = data;
    LLVMModuleRef whole = library_open(r->parts[0], r->module->context);
    for (int i = 1; i < r->count; i++) {
        LLVMModuleRef part = library_open(r->parts[i], r->module->context);
        LLVMSetTarget(part, LLVMGetTarget(whole));
        LLVMSetDataLayout(part, LLVMGetDataLayoutStr(whole));
        if (LLVMLinkModules2(whole, part))
            return fail_at(r->error, RILLE_ERROR_REFUSED, &r->parts[i]->symbols->where,
                           "cannot link this module with those before it: %s",
                           r->module->diagnostic);
    }
    return keep(r, whole);
}

static bool run_in_llvm(void *data)
{
    struct reading *r = data;
    return symbols_fill(r->library->symbols, r->parts ? link_parts : read_library, r, r->error);
}

/* The caller frees it. */
static char *prepare_text(struct reading *r)
{
    char *text = NULL;
    if (!is_bitcode(r)) {
        if (!(text = malloc(r->size + 1)))
            return fail_memory(r->error), NULL;
        memcpy(text, r->bytes, r->size);
        text[r->size] = '\0';
    } else if ((text = bitcode_as_text(r->module, (struct blob){r->bytes, r->size}, r->error))) {
        r->size = strlen(text);
    }
    if (text)
        blank_named_metadata(text);
    return text;
}

static bool run(struct reading *r)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, leave_verifying_to_us);
    if (!(r->module = module_new()))
        return fail_memory(r->error);
    r->module->origin = &r->library->symbols->where;
    char *text = r->bytes ? prepare_text(r) : NULL;
    r->bytes = text;
    bool can_go_on = r->bytes ? is_safe_to_read(r->module, (struct blob){r->bytes, r->size},
                                                read_on_trial, r, r->error)
                              : r->parts != NULL;
    bool succeeded = can_go_on && module_run(r->module, run_in_llvm, r, r->error);
    free(text);
    plan_free(r->module->plan);
    module_free(r->module);
    return succeeded;
}

bool library_read(struct library *library, const char *bytes, size_t size, rille_error **error)
{
    return run(&(struct reading){.library = library, .error = error, .bytes = bytes, .size = size});
}

bool library_link(struct library *library, const struct library *const *parts, int count,
                  rille_error **error)
{
    return run(
        &(struct reading){.library = library, .error = error, .parts = parts, .count = count});
}
