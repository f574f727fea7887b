/* The least that a program can do for a result from the GPU: make a context, launch the cubin that
 * it is given on 256 floats, and read one back. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

#define CU(name, first, ...)                                                                       \
    check(((int (*)(uintptr_t, ...))dlsym(driver, #name))((uintptr_t)(first), ##__VA_ARGS__))

static void check(int result)
{
    if (result)
        exit(result);
}

int main(int count, char **words)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *context = NULL, *module = NULL,
         *function = NULL, *memory = NULL;
    float result = 0;
    check(!driver || count != 2);
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxSetCurrent, context);
    CU(cuModuleLoad, &module, words[1]);
    CU(cuModuleGetFunction, &function, module, "kernel");
    CU(cuMemAlloc_v2, &memory, 256 * sizeof result);
    CU(cuLaunchKernel, function, 1, 1, 1, 256, 1, 1, 0, NULL, (void *[]){(void *)&memory}, NULL);
    CU(cuMemcpyDtoH_v2, &result, memory, sizeof result);
    return result != 3;
}
