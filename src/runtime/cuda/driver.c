#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "base/arena.h"

bool cuda_driver_open(struct cuda_driver *driver, char *reason, size_t room)
{
    static const struct {
        const char *symbol;
        size_t offset;
    } functions[] = {
#define ENTRY(name, symbol, ...) {#symbol, offsetof(struct cuda_driver, name)},
        CUDA_FUNCTIONS(ENTRY)
#undef ENTRY
    };
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        snprintf(reason, room, "no NVIDIA driver is installed (%s)", dlerror());
        return false;
    }
    for (int i = 0; i < COUNT_OF(functions); i++) {
        void *address = dlsym(library, functions[i].symbol);
        if (!address) {
            snprintf(reason, room, "the NVIDIA driver is too old: it has no %s",
                     functions[i].symbol);
            return false;
        }
        memcpy((char *)driver + functions[i].offset, (const void *)&address, sizeof address);
    }
    return true;
}

const char *cuda_result_text(cu_result result)
{
    switch (result) {
#define CASE(name, number, text)                                                                   \
    case number:                                                                                   \
        return text;
        CUDA_FAILURES(CASE)
        CUDA_POISONS(CASE)
#undef CASE
    default:
        return "an unexpected failure";
    }
}

bool cuda_result_poisons(cu_result result)
{
#define IS(name, number, text) result == (number) ||
    return CUDA_POISONS(IS) false;
#undef IS
}
