/* Hot loops and reductions of structs from C, on the device that RILLE_GPU chooses. */
#include <pthread.h>
#include <semaphore.h>

#include "support.h"

struct span {
    int32_t count;
    double total;
};

static rille_kernel *span_sum(rille_context *context, const rille_type **type)
{
    *type = rille_struct_type((rille_field[]){{"count", TYPE(I32), 0}, {"total", TYPE(F64), 0}}, 2,
                              NULL);
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    rille_function *body =
        rille_function_new(b, "span", *type, (const rille_type *[]){TYPE(I32)}, 1);
    rille_value *fields[] = {rille_integer(b, TYPE(I32), 1),
                             rille_convert(b, TYPE(F64), rille_parameter(b, 0))};
    rille_return(b, rille_struct(b, *type, fields));
    rille_kernel *kernel = rille_reduction_compile(b, body, RILLE_SUM, NULL, NULL);
    rille_builder_free(b);
    return kernel;
}

TEST(a_struct_is_reduced_to_the_host_or_into_an_array)
{
    rille_context *context = context_new();
    const rille_type *type;
    rille_kernel *sum = span_sum(context, &type);
    struct span span = {0};
    assert_true(rille_reduce(sum, (int64_t[]){1000}, NULL, &(rille_datum){.pointer = &span}, NULL));
    assert_true(span.count == 1000 && span.total == 499500);

    rille_stream *stream = rille_default_stream(context, NULL);
    rille_array *into = rille_array_new(context, type, 1, (int64_t[]){1}, NULL),
                *wrong = counting_array(context, 1);
    assert_true(rille_reduce_into(stream, sum, (int64_t[]){10}, NULL, NULL, into, NULL));
    span = *(struct span *)rille_array_access(into, 0, 1, RILLE_READ, NULL);
    assert_true(span.count == 10 && span.total == 45);
    rille_error *error = NULL;
    assert_false(rille_reduce_into(stream, sum, (int64_t[]){10}, NULL, NULL, wrong, &error));
    expect_error(error, RILLE_ERROR_ARGUMENT, 0, "but the array has i32");
    rille_array_free(into);
    rille_array_free(wrong);
    rille_kernel_free(sum);
    rille_context_free(context);
}

/* to[i] = from[i + 1], read on line 3 and written on line 4. */
static rille_kernel *shifting_loop(rille_context *context, bool is_vouched_for)
{
    const rille_type *array = rille_array_type(TYPE(I32), 1, NULL);
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    int to = rille_argument_new(b, array, "to"), from = rille_argument_new(b, array, "from");
    rille_function *body =
        rille_function_new(b, "shift", NULL, (const rille_type *[]){TYPE(I32)}, 1);
    rille_at(b, rille_location_new(b, "model.dsl", 3, 0, NULL, NULL));
    rille_value *next =
        rille_binary(b, RILLE_ADD, rille_parameter(b, 0), rille_integer(b, TYPE(I32), 1));
    next = rille_index(b, rille_argument(b, from), next, (rille_label){"from", 0});
    rille_at(b, rille_location_new(b, "model.dsl", 4, 0, NULL, NULL));
    rille_store(b, rille_argument(b, to), rille_parameter(b, 0), next, (rille_label){"to", 0});
    rille_return(b, NULL);
    if (is_vouched_for)
        rille_assume_unique(b);
    rille_kernel *kernel = rille_loop_compile(b, body, NULL);
    rille_builder_free(b);
    return kernel;
}

TEST(a_built_loop_is_explained_and_searched_for_conflicts)
{
    rille_context *context = context_new();
    rille_kernel *loop = shifting_loop(context, false), *vouched = shifting_loop(context, true);
    rille_array *x = counting_array(context, 100), *y = counting_array(context, 99);
    rille_datum apart[] = {{.array = y}, {.array = x}}, same[] = {{.array = x}, {.array = x}};
    const int64_t count = 99;
    char *text =
        rille_kernel_explain(rille_default_stream(context, NULL), loop, NULL, &count, apart, NULL);
    assert_non_null(strstr(text, "#to = 99, #from = 100"));
    assert_non_null(strstr(text, "0 of 2 remain"));
    free(text);
    rille_error *error = NULL;
    assert_true(rille_parallel_for(loop, &count, apart, NULL));
    assert_false(rille_parallel_for(loop, &count, same, &error));
    expect_error(error, RILLE_ERROR_REFUSED, 4, "reads as 'from' on line 3");
    assert_true(rille_parallel_for(vouched, &count, same, NULL));
    assert_int_equal(element_of(y, 98), 99);
    rille_array_free(x);
    rille_array_free(y);
    rille_kernel_free(loop);
    rille_kernel_free(vouched);
    rille_context_free(context);
}

struct compiler {
    pthread_t thread;
    sem_t has_compiled;
};

static void note_thread(void *data, rille_log_level level, const char *text)
{
    struct compiler *compiler = data;
    if (level == RILLE_LOG_TRACE && strstr(text, "in full")) {
        compiler->thread = pthread_self();
        sem_post(&compiler->has_compiled);
    }
}

TEST(hot_code_is_compiled_on_another_thread)
{
    enum { HOT_BY = 8, LONGEST_WAIT = 60 };
    struct compiler compiler = {.thread = pthread_self()};
    sem_init(&compiler.has_compiled, 0, 0);
    rille_context *context = context_new();
    assert_true(
        rille_embed(context, &(rille_embedder){.data = &compiler, .log = note_thread}, NULL));
    rille_setting settings[] = {{"background", "true"}, {"trace", "true"}, {"cache", "false"}};
    assert_true(rille_configure(context, RILLE_FROM_PROGRAM, settings, 3, NULL));
    const int64_t count = rille_gate_ask(context).enabled ? 1 << 22 : 1 << 18;
    rille_kernel *negate = scaling_loop(context, -1);
    rille_datum values = {.array = counting_array(context, count)};
    for (int launch = 0; launch < 301; launch++) {
        assert_true(rille_parallel_for(negate, &count, &values, NULL));
        /* Later launches will not do without hot code, and would compile it themselves if the other
         * thread had not yet been given a core. */
        if (launch == HOT_BY)
            assert_false(sem_timedwait(&compiler.has_compiled,
                                       &(struct timespec){.tv_sec = time(NULL) + LONGEST_WAIT}));
    }
    assert_int_equal(element_of(values.array, count - 1), 1 - count);
    assert_int_equal(rille_context_stats(context).compiles, 2);
    assert_false(pthread_equal(compiler.thread, pthread_self()));
    rille_array_free(values.array);
    rille_kernel_free(negate);
    rille_context_free(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_struct_is_reduced_to_the_host_or_into_an_array),
        cmocka_unit_test(a_built_loop_is_explained_and_searched_for_conflicts),
        cmocka_unit_test(hot_code_is_compiled_on_another_thread),
    };
    return lacks_wanted_gpu() ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
}
