/* tasks FILE: compiles a program in the task language and runs it. */
#include <stdio.h>

#include "compiler.h"

static bool translate(struct compiler *c)
{
    if (setjmp(c->source->on_error))
        return false;
    const char *text = source_read(c->source);
    const struct token *tokens = lex(c->source, text);
    compile(c, parse(c->source, tokens));
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: tasks FILE\n", stderr);
        return 2;
    }
    rille_context *context = runtime_start();
    if (!context)
        return 1;
    struct source source = {.path = argv[1]};
    struct compiler compiler = {.source = &source, .context = context};
    bool succeeded = translate(&compiler) && runtime_run(context, &compiler.program);
    compiler_free(&compiler);
    source_free(&source);
    rille_context_free(context);
    return succeeded ? 0 : 1;
}
