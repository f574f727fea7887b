#include "codegen/perf_map.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <llvm-c/Object.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

bool perf_map_add(LLVMMemoryBufferRef object, const char *symbol, const void *address,
                  rille_error **error)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        return fail(error, RILLE_ERROR_ARGUMENT, "the option perf cannot write %s: %s", path,
                    strerror(errno));

    /* All functions are in one section, so one's address gives the rest. */
    LLVMBinaryRef binary = LLVMCreateBinary(object, NULL, NULL);
    uint64_t base = 0;
    for (int pass = 0; pass < 2; pass++) {
        LLVMSymbolIteratorRef each = LLVMObjectFileCopySymbolIterator(binary);
        for (; !LLVMObjectFileIsSymbolIteratorAtEnd(binary, each); LLVMMoveToNextSymbol(each)) {
            const char *name = LLVMGetSymbolName(each);
            if (pass == 0 && strcmp(name, symbol) == 0)
                base = (uintptr_t)address - LLVMGetSymbolAddress(each);
            if (pass == 1 && LLVMGetSymbolSize(each) && *name != '.')
                dprintf(file, "%" PRIx64 " %" PRIx64 " %.*s\n", base + LLVMGetSymbolAddress(each),
                        LLVMGetSymbolSize(each), (int)strcspn(name, ".\n"), name);
        }
        LLVMDisposeSymbolIterator(each);
    }
    LLVMDisposeBinary(binary);
    close(file);
    return true;
}
