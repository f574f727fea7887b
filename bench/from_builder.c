/* The kernels of first_result.lua as a DSL compiler would make them, and ways to time them. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "rille.h"

#define TYPE(kind) rille_scalar_type(RILLE_##kind)

enum { SIDE = 64, LENGTH = SIDE * SIDE, MOST_THREADS = 8 };

static rille_context *context;
static rille_array *from[2], *to[2]; /* for saxpy, and for the stencil */

static rille_value *plus(rille_builder *b, rille_value *x, int amount)
{
    return rille_binary(b, RILLE_ADD, x, rille_integer(b, TYPE(I32), amount));
}

static rille_value *saxpy(rille_builder *b, rille_value *number)
{
    rille_value *i = rille_parameter(b, 0);
    rille_value *a = rille_argument(b, rille_argument_new(b, TYPE(F32), "a"));
    rille_value *x = rille_index(b, rille_argument(b, 0), i, (rille_label){"x", 0});
    rille_value *y = rille_index(b, rille_argument(b, 1), i, (rille_label){"y", 0});
    return rille_fma(b, a, y, rille_binary(b, RILLE_MUL, x, number));
}

static rille_value *stencil(rille_builder *b, rille_value *number)
{
    static const int neighbours[][2] = {{0, 1}, {2, 1}, {1, 0}, {1, 2}};
    rille_value *sum = NULL;
    for (int n = 0; n < 4; n++) {
        rille_value *row =
            rille_index(b, rille_argument(b, 0), plus(b, rille_parameter(b, 0), neighbours[n][0]),
                        (rille_label){"u", 0});
        rille_value *item = rille_index(b, row, plus(b, rille_parameter(b, 1), neighbours[n][1]),
                                        (rille_label){"u", 1});
        sum = sum ? rille_binary(b, RILLE_ADD, sum, item) : item;
    }
    return rille_binary(b, RILLE_MUL,
                        rille_binary(b, RILLE_DIV, number, rille_float(b, TYPE(F32), 4)), sum);
}

static rille_kernel *build(bool is_stencil, int number)
{
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    rille_argument_new(b, from[is_stencil]->type, "from");
    rille_argument_new(b, to[is_stencil]->type, "to");
    rille_function *body = rille_function_new(
        b, "kernel", NULL, (const rille_type *[]){TYPE(I32), TYPE(I32)}, 1 + is_stencil);
    rille_at(b, rille_location_new(b, "kernel.dsl", 1, 1, NULL, NULL));
    rille_value *value = (is_stencil ? stencil : saxpy)(b, rille_float(b, TYPE(F32), number));
    rille_value *row = rille_argument(b, 1);
    if (is_stencil)
        row = rille_index(b, row, plus(b, rille_parameter(b, 0), 1), (rille_label){"v", 0});
    rille_store(b, row, plus(b, rille_parameter(b, is_stencil), is_stencil), value,
                (rille_label){"to", is_stencil});
    rille_return(b, NULL);
    rille_kernel *kernel = rille_loop_compile(b, body, NULL);
    rille_builder_free(b);
    return kernel;
}

static bool run(rille_kernel *kernel, bool is_stencil)
{
    rille_datum arguments[] = {{.array = from[is_stencil]}, {.array = to[is_stencil]}, {.f32 = 0}};
    return rille_parallel_for(kernel, (int64_t[]){is_stencil ? SIDE - 2 : LENGTH, SIDE - 2},
                              arguments, NULL);
}

void builder_start(void)
{
    context = rille_context_new("bench", RILLE_RUNTIME_WITH_CUDA, NULL);
    for (int rank = 1; rank <= 2; rank++) {
        int64_t shape[] = {rank == 1 ? LENGTH : SIDE, SIDE};
        from[rank - 1] = rille_array_new(context, TYPE(F32), rank, shape, NULL);
        to[rank - 1] = rille_array_new(context, TYPE(F32), rank, shape, NULL);
        float *ones = rille_array_access(from[rank - 1], 0, LENGTH, RILLE_OVERWRITE, NULL);
        for (int i = 0; i < LENGTH; i++)
            ones[i] = 1;
    }
}

/* It gives the number back. The kernel is kept, as the peers' modules are. */
float builder_first_result(bool is_stencil, int number)
{
    run(build(is_stencil, number), is_stencil);
    return *(float *)rille_array_access(to[is_stencil], SIDE + 1, 1, RILLE_READ, NULL);
}

bool builder_to_ptx(bool is_stencil, int number, const char *target, bool is_quick)
{
    rille_kernel *kernel = build(is_stencil, number);
    char *ptx = (is_quick ? rille_kernel_quick_ptx : rille_kernel_ptx)(kernel, target, NULL);
    bool is_made = ptx;
    free(ptx);
    rille_kernel_free(kernel);
    return is_made;
}

/* saxpy on 1,024 elements. */
bool builder_launches(int count)
{
    static rille_kernel *kernel;
    kernel = kernel ? kernel : build(false, 1);
    rille_datum arguments[] = {{.array = from[0]}, {.array = to[0]}, {.f32 = 0.5F}};
    bool succeeded = true;
    for (int i = 0; i < count; i++)
        succeeded &= rille_parallel_for(kernel, (int64_t[]){1024}, arguments, NULL);
    return succeeded && rille_sync(context, NULL);
}

/* The length is the same at each call. */
bool builder_large_launch(int64_t length)
{
    static rille_kernel *kernel;
    static rille_datum arguments[] = {{0}, {0}, {.f32 = 0.5F}};
    if (!kernel) {
        kernel = build(false, 1);
        for (int i = 0; i < 2; i++) {
            arguments[i].array = rille_array_new(context, TYPE(F32), 1, &length, NULL);
            /* The pages of zeros that nothing has written are all one. */
            memset(rille_array_access(arguments[i].array, 0, length, RILLE_OVERWRITE, NULL), 0,
                   (size_t)length * sizeof(float));
        }
    }
    return rille_parallel_for(kernel, &length, arguments, NULL) && rille_sync(context, NULL);
}

struct share {
    pthread_t thread;
    int count, first_number;
    const char *target;
    bool succeeded;
};

static void *compile_share(void *data)
{
    struct share *share = data;
    for (int number = share->first_number; number < share->first_number + share->count; number++) {
        rille_kernel *kernel = share->target ? NULL : build(true, number);
        share->succeeded &=
            kernel ? run(kernel, true) : builder_to_ptx(true, number, share->target, false);
        rille_kernel_free(kernel);
    }
    return NULL;
}

/* Compiles stencils to PTX for the target; or with none, launches each once. */
bool builder_on_threads(int threads, int count, const char *target)
{
    static int number;
    struct share shares[MOST_THREADS];
    bool succeeded = true;
    for (int i = 0; i < threads; i++) {
        shares[i] = (struct share){.count = count / threads,
                                   .first_number = number += count,
                                   .target = target,
                                   .succeeded = true};
        pthread_create(&shares[i].thread, NULL, compile_share, &shares[i]);
    }
    for (int i = 0; i < threads; i++)
        succeeded &= pthread_join(shares[i].thread, NULL) == 0 && shares[i].succeeded;
    return succeeded && rille_sync(context, NULL);
}
