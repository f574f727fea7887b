/* Eight threads compile and launch at once, on the device that RILLE_GPU chooses. cmocka's checks
 * are for the main thread alone, so each of the others counts what went wrong. */
#include <pthread.h>

#include "support.h"

enum { THREADS = 8, ROUNDS = 6, LENGTH = 1 << 19 };

static const char ir[] = "@total = addrspace(1) global i32 0\n"
                         "define ptx_kernel void @count() {\n"
                         "  %old = atomicrmw add ptr addrspace(1) @total, i32 1 monotonic\n"
                         "  ret void\n"
                         "}\n"
                         "define i32 @inverse(i32 %x) {\n"
                         "  %result = udiv i32 100, %x\n"
                         "  ret i32 %result\n"
                         "}\n";

static struct {
    rille_context *context;
    rille_kernel *sum;
    rille_module *module;
    rille_array *table;
} shared;

struct worker {
    pthread_t thread;
    int number, mistakes;
};

/* Odd threads fault on a stream of their own, and must be the only ones to hear of it. */
static int use_own_things(rille_context *context, int number)
{
    rille_stream *stream =
        rille_stream_new(context, rille_stream_device(rille_default_stream(context, NULL)), NULL);
    rille_kernel *scale = scaling_loop(context, number);
    rille_datum values = {.array =
                              rille_array_new_on(stream, TYPE(I32), 1, (int64_t[]){LENGTH}, NULL)};
    *(int32_t *)rille_array_access(values.array, 3, 1, RILLE_WRITE, NULL) = 3;
    int mistakes =
        !rille_parallel_for_on(stream, scale, (int64_t[]){LENGTH + number % 2}, &values, NULL);
    mistakes += rille_stream_wait(stream, NULL) == number % 2;
    mistakes += number % 2 == 0 && element_of(values.array, 3) != 3 * number;
    rille_kernel_free(scale);
    rille_stream_free(stream);
    rille_array_free(values.array);
    return mistakes;
}

static int use_shared_things(int number)
{
    rille_datum arguments[] = {{.array = shared.table}, {.i32 = number}, {.i32 = 1}}, result = {0};
    int mistakes = !rille_reduce(shared.sum, (int64_t[]){100}, arguments, &result, NULL) ||
                   result.i32 != 4950 + 100 * number;
    rille_kernel *count = rille_module_kernel(shared.module, "count", NULL, NULL, 0, NULL);
    mistakes += !rille_launch(count, &(rille_grid){{2, 1, 1}, {5, 1, 1}, 0}, NULL, NULL);
    rille_kernel_free(count);

    int (*inverse)(int) = (int (*)(int))rille_module_func(shared.module, "inverse", NULL);
    mistakes += inverse(number) != (number ? 100 / number : 0);
    rille_error *fault = rille_take_fault();
    mistakes += !fault != !!number;
    rille_error_free(fault);
    return mistakes + !rille_gate_ask(shared.context).reason +
           !rille_context_stats(shared.context).compiles;
}

static void *work(void *data)
{
    struct worker *worker = data;
    rille_context *own = rille_context_new("test", RILLE_RUNTIME_WITH_CUDA, NULL);
    for (int round = 0; round < ROUNDS; round++)
        worker->mistakes += use_own_things(round % 3 ? shared.context : own, worker->number) +
                            use_shared_things(worker->number);
    rille_context_free(own);
    return NULL;
}

TEST(threads_share_a_context_and_have_their_own)
{
    shared.context = context_new();
    shared.sum = shifted_sum(shared.context);
    shared.module = rille_module_new(shared.context, "count.ll", ir, strlen(ir), NULL);
    shared.table = counting_array(shared.context, 100 + THREADS);
    struct worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.number = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        assert_int_equal(workers[i].mistakes, 0);
    }
    rille_array *total = rille_module_variable(shared.module, "total", TYPE(I32),
                                               rille_default_stream(shared.context, NULL), NULL);
    assert_int_equal(element_of(total, 0), THREADS * ROUNDS * 10);
    rille_array_free(total);
    rille_array_free(shared.table);
    rille_module_free(shared.module);
    rille_kernel_free(shared.sum);
    rille_context_free(shared.context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_context_and_have_their_own)};
    return lacks_wanted_gpu() ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
}
