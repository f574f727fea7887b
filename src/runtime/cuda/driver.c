#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "base/arena.h"

bool cuda_driver_open(struct cuda_driver *driver, char reason[REASON_SIZE])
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
        snprintf(reason, REASON_SIZE, "no NVIDIA driver is installed (%s)", dlerror());
        return false;
    }
    for (int i = 0; i < COUNT_OF(functions); i++) {
        void *address = dlsym(library, functions[i].symbol);
        if (!address) {
            snprintf(reason, REASON_SIZE, "the NVIDIA driver is too old: it has no %s",
                     functions[i].symbol);
            return false;
        }
        memcpy((char *)driver + functions[i].offset, (const void *)&address, sizeof address);
    }
    return true;
}

const char *cuda_result_text(cu_result result)
{
    static const struct {
        cu_result result;
        const char *text;
    } texts[] = {
        {1, "an invalid value"},
        {2, "out of memory"},
        {3, "the driver is not initialised"},
        {4, "the driver is shutting down"},
        {34, "libcuda.so.1 is the toolkit's stub, not a driver"},
        {46, "the GPU is busy or unavailable"},
        {100, "no GPU is visible"},
        {101, "an invalid device"},
        {201, "an invalid context"},
        {200, "an invalid image"},
        {209, "the cubin is for another GPU"},
        {218, "invalid PTX"},
        {221, "the driver's PTX compiler library is missing"},
        {222, "the PTX is newer than the driver"},
        {223, "PTX compilation is disabled"},
        {400, "an invalid handle"},
        {500, "a name was not found"},
        {700, "an illegal address, after which the process must be restarted"},
        {701, "the launch needs more registers or shared memory than the GPU has"},
        {702, "a launch timed out, after which the process must be restarted"},
        {710, "a failed assertion, after which the process must be restarted"},
        {716, "a misaligned address, after which the process must be restarted"},
        {719, "a launch failed, after which the process must be restarted"},
        {803, "the driver library and the kernel module have different versions"},
        {900, "the stream is being captured"},
    };
    for (int i = 0; i < COUNT_OF(texts); i++)
        if (texts[i].result == result)
            return texts[i].text;
    return "an unexpected failure";
}
