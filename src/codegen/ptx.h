/* What is done to PTX as text. */
#ifndef RILLE_CODEGEN_PTX_H
#define RILLE_CODEGEN_PTX_H

#include <stddef.h>

/* A copy of LLVM's output that NVIDIA's assembler gets right, or NULL if there is no memory. */
char *ptx_for_assembler(const char *text, size_t length);

#endif
