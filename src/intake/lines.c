/* Finds the line of the text that each instruction is on. LLVM's parser does not keep that, so the
 * lines that start instructions are counted off against them, a block at a time. */
#include <ctype.h>
#include <llvm-c/DebugInfo.h>
#include <string.h>

#include "intake/foreign.h"

#include "base/error.h"

struct statement {
    int line;
    bool starts_block;
    bool may_expand; /* it calls an intrinsic, which LLVM may have restated as several instructions
                      */
};

struct cursor {
    const char *at;
    int line;
};

typedef VECTOR(struct statement) statement_list;

/* One that is never closed runs to the end, as a string does, and so is searched only once. */
static const char *end_of_comment(const char *start)
{
    const char *closing = strstr(start + 2, "*/");
    return closing ? closing + 1 : strchr(start, '\0');
}

/* Moves past one character, or a whole string or comment, and gives the first. */
static char step(struct cursor *c)
{
    char first = *c->at;
    const char *end = starts_with(c->at, "/*") ? end_of_comment(c->at)
                      : first == '"'           ? strchrnul(c->at + 1, '"')
                      : first == ';'           ? strchrnul(c->at, '\n') - 1
                                               : c->at;
    for (; c->at <= end && *c->at; c->at++)
        c->line += *c->at == '\n';
    return first;
}

static int nesting_of(char c)
{
    return (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
}

int line_nested_too_deeply(const char *text)
{
    struct cursor c = {text, 1};
    for (int depth = 0; *c.at;) {
        char next = step(&c);
        if ((depth += nesting_of(next) + (next == '<') - (next == '>')) > MOST_NESTING)
            return c.line;
    }
    return 0;
}

void blank_named_metadata(char *text)
{
    static const char space[] = " \t\r\n";
    for (struct cursor c = {text, 1}; *c.at;) {
        char *start = text + (c.at - text);
        if (step(&c) != '!' || isdigit((unsigned char)*c.at) || starts_with(c.at, "llvm.dbg.cu") ||
            starts_with(c.at, "nvvm.annotations"))
            continue;
        char *end = start + 1 + strcspn(start + 1, " \t\r\n=!{(\",");
        end += strspn(end, space);
        if (*end != '=')
            continue;
        end += 1 + strspn(end + 1, " \t\r\n!{,0123456789");
        for (char *at = start; *end == '}' && at <= end; at++)
            *at = *at == '\n' ? '\n' : ' ';
    }
}

bool mentions_metadata(const char *text)
{
    for (struct cursor c = {text, 1}; *c.at;)
        if (step(&c) == '!')
            return true;
    return false;
}

/* Moves into the body of the next function, and gives the line of its `define`. */
static int find_body(struct cursor *c)
{
    for (char last = '\n'; *c->at && !(strchr(" \t\n}", last) && starts_with(c->at, "define") &&
                                       strchr(" \t\r\n", c->at[6]));)
        last = step(c);
    int line = c->line, depth = 0;
    while (*c->at && step(c) != '@')
        continue;
    while (*c->at && (*c->at != '{' || depth))
        depth += nesting_of(step(c));
    step(c);
    return line;
}

static bool has_on_line(const char *line, const char *words)
{
    return memmem(line, strcspn(line, "\n"), words, strlen(words));
}

static statement_list read_body(struct arena *arena, struct cursor *c)
{
    statement_list list = {0};
    bool starts_block = true;
    for (int depth = 0; *c->at && depth >= 0;) {
        c->at += strspn(c->at, " \t\r");
        if (starts_with(c->at, "/*")) {
            step(c);
            continue;
        }
        const char *start = c->at, *word_end = *start == '"' ? strchrnul(start + 1, '"') : start;
        word_end += strcspn(word_end, " \t\r\n:;(");
        if (*word_end == ':') {
            c->at = word_end + 1;
            starts_block = true;
            continue;
        }
        if (!strchr(";#}\n", *start) && !has_on_line(start, "@llvm.dbg.")) {
            *APPEND(arena, list) =
                (struct statement){c->line, starts_block, has_on_line(start, "@llvm.")};
            starts_block = false;
        }
        for (char last = 0; *c->at && depth >= 0 && (last != '\n' || depth);)
            depth += nesting_of(last = step(c));
    }
    return list;
}

static void locate_block(const struct ir *ir, LLVMBasicBlockRef block, LLVMMetadataRef scope,
                         const struct statement *first, const struct statement *last)
{
    long surplus = first - last - 1;
    EACH_INSTRUCTION (instruction, block)
        surplus++;
    EACH_INSTRUCTION (instruction, block) {
        LLVMInstructionSetDebugLoc(
            instruction,
            LLVMDIBuilderCreateDebugLocation(ir->context, (unsigned)first->line, 0, scope, NULL));
        if (surplus > 0 && first->may_expand && !LLVMIsAIntrinsicInst(instruction))
            surplus--;
        else if (first < last)
            first++;
    }
}

static void locate_function(const struct ir *ir, LLVMValueRef function, statement_list list,
                            int line)
{
    const struct statement header = {line, true, false}, *first = &header, *last = first;
    int next = 0;
    EACH_BLOCK (block, function) {
        if (next < list.count)
            first = last = &list.items[next++];
        while (next < list.count && !list.items[next].starts_block)
            last = &list.items[next++];
        locate_block(ir, block, LLVMGetSubprogram(function), first, last);
    }
}

/* An optimiser leaves some instructions with no line. Each gets that of the one before it. */
static void fill_gaps(const struct ir *ir, LLVMValueRef function)
{
    LLVMMetadataRef scope = LLVMGetSubprogram(function);
    LLVMMetadataRef last = LLVMDIBuilderCreateDebugLocation(
        ir->context, LLVMDISubprogramGetLine(scope), 0, scope, NULL);
    EACH_BLOCK (block, function) {
        EACH_INSTRUCTION (instruction, block) {
            if (LLVMGetDebugLocLine(instruction))
                last = LLVMInstructionGetDebugLoc(instruction);
            LLVMInstructionSetDebugLoc(instruction, last);
        }
    }
}

struct locating {
    struct ir ir;
    struct debug debug;
    const char *file;
    struct cursor cursor;
};

static void locate_functions(struct arena *arena, void *data)
{
    struct locating *l = data;
    EACH_FUNCTION (function, l->ir.module) {
        if (LLVMIsDeclaration(function))
            continue;
        int line = find_body(&l->cursor);
        statement_list list = read_body(arena, &l->cursor);
        if (LLVMGetSubprogram(function)) {
            /* The verifier does without a type, and the back end does not. */
            LLVMDISubprogramReplaceType(LLVMGetSubprogram(function), l->debug.function_type);
            fill_gaps(&l->ir, function);
            continue;
        }
        LLVMSetSubprogram(function,
                          debug_describe(&l->debug, ir_name(function),
                                         &(rille_location){.file = l->file, .line = line}));
        locate_function(&l->ir, function, list, line);
    }
}

bool locate_instructions(LLVMModuleRef module, const char *file, const char *text,
                         rille_error **error)
{
    struct locating l = {ir_open(module), .file = file, .cursor = {text, 1}};
    debug_open(&l.debug, &l.ir);
    bool is_done = with_arena(locate_functions, &l, error);
    debug_close(&l.debug);
    ir_close(&l.ir);
    return is_done;
}
