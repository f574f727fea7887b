#include "codegen/ptx.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/strings.h"

static void write_line(FILE *out, const char *line, int length)
{
    static const char high_product[] = "\tmul.hi.u32 \t";
    if (starts_with(line, high_product)) {
        /* CUDA 13.0 fuses this with a 64-bit subtraction that follows, and loses the carry when the
         * low half of what is subtracted is 0. It leaves the other form alone. */
        line += strlen(high_product);
        fprintf(out, "\tmad.hi.u32 \t%.*s, 0;\n", (int)strcspn(line, ";"), line);
    } else if (starts_with(line, ".target ") || starts_with(line, "\t.loc\t")) {
        /* Only the lines are kept of the debug information: with the rest, nothing is optimised. */
        fprintf(out, "%.*s\n", (int)strcspn(line, ",\n"), line);
    } else if (starts_with(line, "\t.file\t")) {
        /* The assembler knows no escapes. */
        for (const char *c = line; c < line + length; c++) {
            fputc(*c == '\\' ? '_' : *c, out);
            c += *c != '\\' ? 0 : isdigit((unsigned char)c[1]) ? 3 : 1;
        }
        fputc('\n', out);
    } else if (!starts_with(line, "$L__tmp") && !starts_with(line, "$L__func_")) {
        fprintf(out, "%.*s\n", length, line);
    }
}

char *ptx_emit(struct module *module, LLVMModuleRef ir, LLVMTargetMachineRef machine,
               rille_error **error)
{
    LLVMMemoryBufferRef buffer = module_emit(module, ir, machine, LLVMAssemblyFile, error);
    if (!buffer)
        return NULL;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (const char *line = LLVMGetBufferStart(buffer);
         out && *line && !starts_with(line, "\t.section\t.debug");) {
        int length = (int)strcspn(line, "\n");
        write_line(out, line, length);
        line += length + (line[length] == '\n');
    }
    LLVMDisposeMemoryBuffer(buffer);
    if (out && fclose(out) == 0)
        return text;
    free(text);
    fail_memory(error);
    return NULL;
}
