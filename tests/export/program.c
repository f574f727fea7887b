/* Runs library.lua, as an exported object or shared library, on the runtime library. It needs only
 * the C library, so that it can be built for other machines. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

#ifndef PROGRAM_HAS
#define PROGRAM_HAS RILLE_PROGRAM_HAS(device, with_cuda)
#endif
PROGRAM_HAS;

enum { SKIPPED = 77 };

static rille_error *error;

#define EXPECT(condition) expect(condition, #condition)

static void expect(bool holds, const char *text)
{
    if (holds)
        return;
    printf("this is not so: %s\n%s\n", text, error ? error->message : "");
    exit(1);
}

static void expect_error(rille_error_kind kind, int line, const char *words)
{
    EXPECT(error && error->kind == kind && strstr(error->message, words));
    EXPECT(!line || (error->where->line == line && strstr(error->where->file, "library.lua")));
    rille_error_free(error);
    error = NULL;
}

static rille_array *pair(rille_context *context, float first, float second)
{
    rille_array *array =
        rille_array_new(context, rille_scalar_type(RILLE_F32), 1, (int64_t[]){2}, &error);
    memcpy(rille_array_access(array, 0, 2, RILLE_OVERWRITE, &error), (float[]){first, second},
           2 * sizeof(float));
    return array;
}

static float second_of(rille_array *array)
{
    const float *element = rille_array_access(array, 1, 1, RILLE_READ, &error);
    return element ? *element : NAN;
}

static void run_kernels(rille_context *context, rille_module *module)
{
    rille_array *x = pair(context, 3, 4), *y = pair(context, 10, 20);
    rille_grid two = {{1, 1, 1}, {2, 1, 1}, 0}, three = {{1, 1, 1}, {3, 1, 1}, 0};
    EXPECT(library_saxpy(module, &two, 2, x, y, &error) && second_of(y) == 28);
    EXPECT(library_reverse(module, &two, y, &error) && second_of(y) == 16);
    EXPECT(library_saxpy(module, &three, 2, x, y, &error) && !rille_sync(context, &error));
    EXPECT(error->where->caller->line == 16);
    expect_error(RILLE_ERROR_BOUNDS, 10,
                 "index 2 is out of bounds for 'x' (length 2), in thread 2");
    double norm = 0;
    EXPECT(library_norm(module, x, &norm, &error) && fabs(norm - 5) < 1e-5);
    rille_array_free(x);
    rille_array_free(y);
}

static void run_functions(rille_module *module)
{
    int32_t number = 0;
    EXPECT(library_answer(module, 2, &number, &error) && number == 21);
    EXPECT(!library_answer(module, 0, &number, &error));
    expect_error(RILLE_ERROR_DIVIDE, 35, "division by zero");
    int32_t (*fibonacci)(int32_t) =
        (int32_t (*)(int32_t))rille_module_func(module, "fibonacci", &error);
    EXPECT(fibonacci && fibonacci(20) == 6765);
    EXPECT(fibonacci(1 << 30) == 0 && (error = rille_take_fault()));
    expect_error(RILLE_ERROR_STACK, 11, "stack overflow");
    struct {
        double x, y;
        void *next;
    } point = {1, 2, NULL}, mirrored = {0};
    EXPECT(library_mirror(module, &point, &mirrored, &error) && mirrored.x == 2 && mirrored.y == 1);
}

int main(void)
{
    rille_context *context = rille_context_new("program", RILLE_RUNTIME_WITH_CUDA, &error);
    rille_setting device = {"memory", "device"}, unified = {"memory", "unified"};
    EXPECT(context && !rille_build_info()->llvm);
    EXPECT(rille_configure(context, RILLE_FROM_PROGRAM, &unified, 1, &error));
    if (!rille_default_stream(context, NULL)) {
        rille_context_free(context);
        return SKIPPED;
    }
    EXPECT(!library_open(context, &error));
    expect_error(RILLE_ERROR_MISMATCH, 0,
                 "memory = \"device\", but the program has memory = \"unified\"");

    EXPECT(rille_configure(context, RILLE_FROM_PROGRAM, &device, 1, &error));
    for (int round = 0; round < 2; round++) {
        rille_module *module = library_open(context, &error);
        EXPECT(module && !library_open(context, &error));
        expect_error(RILLE_ERROR_MISMATCH, 0, "already open");
        run_kernels(context, module);
        run_functions(module);
        rille_module_free(module);
    }
    rille_module *stored = rille_module_read(context, "tests/export/version1.rille", &error);
#ifdef __x86_64__
    EXPECT(stored);
    run_kernels(context, stored);
    run_functions(stored);
#else
    expect_error(RILLE_ERROR_MISMATCH, 0, "was compiled for x86_64, but this machine is ");
#endif
    rille_module_free(stored);
    rille_context_free(context);
    puts("passed");
    return 0;
}
