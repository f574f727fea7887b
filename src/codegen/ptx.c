#include "codegen/ptx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* CUDA 13.0 fuses mul.hi.u32 with a 64-bit subtraction that follows, and loses the carry when the
 * low half of what is subtracted is 0. It leaves alone a mad.hi.u32 of 0, which costs the same. */
char *ptx_for_assembler(const char *text, size_t length)
{
    static const char fused[] = "\tmul.hi.u32 \t";
    char *copy = NULL;
    size_t size;
    FILE *out = open_memstream(&copy, &size);
    if (!out)
        return NULL;
    const char *end = text + length, *found;
    while ((found = memmem(text, (size_t)(end - text), fused, strlen(fused)))) {
        const char *operands = found + strlen(fused);
        int count = (int)strcspn(operands, ";");
        fprintf(out, "%.*s\tmad.hi.u32 \t%.*s, 0", (int)(found - text), text, count, operands);
        text = operands + count;
    }
    fwrite(text, 1, (size_t)(end - text), out);
    if (fclose(out) == 0)
        return copy;
    free(copy);
    return NULL;
}
