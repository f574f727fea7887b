/* The C interface, on the device that RILLE_GPU chooses. */
#include "support.h"

static void faults_name_the_front_ends_line(void **state)
{
    (void)state;
    rille_context *context = context_new();
    rille_kernel *sum = shifted_sum(context);
    rille_datum arguments[] = {{.array = counting_array(context, 100)}, {.i32 = 1}, {.i32 = 1}},
                result;
    rille_error *error = NULL;
    assert_false(rille_reduce(sum, (int64_t[]){100}, arguments, &result, &error));
    expect_error(error, RILLE_ERROR_BOUNDS, 7, "index 100 is out of bounds for 'values'");
    arguments[2].i32 = 0;
    assert_false(rille_reduce(sum, (int64_t[]){1}, arguments, &result, &error));
    expect_error(error, RILLE_ERROR_DIVIDE, 7, "division by zero, in iteration 0");
    arguments[2].i32 = 1;
    assert_true(rille_reduce(sum, (int64_t[]){99}, arguments, &result, NULL));
    assert_int_equal(result.i32, 4950);

    /* The context goes first, which is allowed. */
    rille_context_free(context);
    rille_kernel_free(sum);
    assert_int_equal(*(int32_t *)rille_array_access(arguments[0].array, 42, 1, RILLE_READ, NULL),
                     42);
    rille_array_free(arguments[0].array);
}

static void an_index_that_wraps_keeps_its_check(void **state)
{
    (void)state;
    rille_context *context = context_new();
    rille_kernel *sum = shifted_sum(context);
    rille_datum arguments[] = {{.array = counting_array(context, 4)}, {.i32 = 0}, {.i32 = 1}},
                result;
    assert_true(rille_reduce(sum, (int64_t[]){4}, arguments, &result, NULL));
    arguments[1].i32 = INT32_MAX;
    rille_error *error = NULL;
    assert_false(rille_reduce(sum, (int64_t[]){4}, arguments, &result, &error));
    expect_error(error, RILLE_ERROR_BOUNDS, 7, "out of bounds");
    rille_array_free(arguments[0].array);
    rille_kernel_free(sum);
    rille_context_free(context);
}

static void a_launch_checks_its_arguments(void **state)
{
    (void)state;
    rille_context *context = context_new(), *other = context_new();
    rille_kernel *sum = shifted_sum(context);
    rille_array *foreign = counting_array(other, 4);
    rille_array *floats = rille_array_new(context, TYPE(F32), 1, (int64_t[]){4}, NULL);
    rille_datum arguments[] = {{.array = foreign}, {.i32 = 0}, {.i32 = 1}}, result;
    rille_error *error = NULL;
    assert_false(rille_reduce(sum, (int64_t[]){4}, arguments, &result, &error));
    expect_error(error, RILLE_ERROR_MISMATCH, 0, "argument 'values' is on the ");
    arguments[0].array = floats;
    assert_false(rille_reduce(sum, (int64_t[]){4}, arguments, &result, &error));
    expect_error(error, RILLE_ERROR_ARGUMENT, 0,
                 "'values' must be an array_of(i32), not array_of(f32)");
    arguments[0].array = counting_array(context, 4);
    assert_false(rille_reduce(sum, (int64_t[]){-1}, arguments, &result, &error));
    expect_error(error, RILLE_ERROR_ARGUMENT, 0, "negative count -1");
    assert_false(rille_parallel_for(sum, (int64_t[]){4}, arguments, &error));
    expect_error(error, RILLE_ERROR_ARGUMENT, 0, "this kernel is run by rille_reduce");
    rille_array_free(arguments[0].array);
    rille_array_free(foreign);
    rille_array_free(floats);
    rille_kernel_free(sum);
    rille_context_free(context);
    rille_context_free(other);
}

static void the_builders_first_error_sticks(void **state)
{
    (void)state;
    rille_context *context = context_new();
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    rille_function *body = rille_function_new(b, "broken", NULL, NULL, 0);
    rille_at(b, rille_location_new(b, "model.dsl", 12, 0, NULL, NULL));
    rille_value *sum =
        rille_binary(b, RILLE_ADD, rille_integer(b, TYPE(I32), 1), rille_float(b, TYPE(F32), 1));
    assert_null(sum);
    assert_null(rille_unary(b, RILLE_NEGATE, sum));
    rille_return(b, NULL);
    rille_error *error = NULL;
    assert_null(rille_kernel_compile(b, body, &error));
    expect_error(error, RILLE_ERROR_REFUSED, 12, "rille_binary: i32 and f32 differ");
    rille_builder_free(b);
    rille_context_free(context);
}

static void a_runtime_must_state_its_flag(void **state)
{
    (void)state;
    rille_error *error = NULL;
    assert_true(rille_build_info()->cuda);
    assert_null(rille_context_new("legion", RILLE_RUNTIME_UNSTATED, &error));
    expect_error(error, RILLE_ERROR_ARGUMENT, 0,
                 "'legion' must say whether it was built with CUDA");
    rille_context *context = rille_context_new("legion", RILLE_RUNTIME_WITHOUT_CUDA, NULL);
    rille_gate gate = rille_gate_ask(context);
    assert_false(gate.enabled);
    assert_string_equal(gate.reason, "the runtime 'legion' was built without CUDA");
    rille_context_free(context);
}

/* int task(int (*hook)(int), int x) { return hook(x) + captured; }, from line 12 of a DSL. */
static rille_func *calling_task(rille_context *context)
{
    const rille_type *hook =
        rille_function_type(TYPE(I32), (const rille_type *[]){TYPE(I32)}, 1, false, NULL);
    rille_builder *b = rille_host_builder_new(context, NULL, 0, NULL);
    int captured = rille_argument_new(b, TYPE(I32), "captured");
    rille_function *task =
        rille_function_new(b, "task", TYPE(I32), (const rille_type *[]){hook, TYPE(I32)}, 2);
    rille_at(b, rille_location_new(b, "model.dsl", 12, 1, NULL, NULL));
    rille_value *x = rille_parameter(b, 1);
    rille_value *called =
        rille_call_pointer(b, rille_parameter(b, 0), &x, 1, (rille_label){"hook", 0});
    rille_return(b, rille_binary(b, RILLE_ADD, called, rille_argument(b, captured)));
    rille_func *func = rille_func_compile(b, task, NULL);
    rille_builder_free(b);
    assert_non_null(func);
    return func;
}

static void a_null_call_through_a_c_pointer_is_a_fault(void **state)
{
    (void)state;
    rille_context *context = context_new();
    rille_func *func = calling_task(context);
    int (*task)(int (*)(int), int) = rille_func_pointer(func, &(rille_datum){.i32 = 100}, NULL);
    assert_int_equal(task(NULL, -5), 0);
    expect_error(rille_take_fault(), RILLE_ERROR_NULL_CALL, 12, "'hook'");
    assert_int_equal(task(abs, -5), 105);
    assert_null(rille_take_fault());
    rille_func_free(func);
    rille_context_free(context);
}

static void a_host_function_is_called_with_its_captures(void **state)
{
    (void)state;
    rille_context *context = context_new();
    rille_func *func = calling_task(context);
    int (*hook)(int) = abs;
    int x = -2, result = 0;
    void *parameters[] = {(void *)&hook, &x};
    rille_error *error = NULL;
    assert_false(rille_func_call(func, NULL, parameters, &result, &error));
    expect_error(error, RILLE_ERROR_ARGUMENT, 0,
                 "needs captures or arguments, but none were given");
    assert_true(rille_func_call(func, &(rille_datum){.i32 = 40}, parameters, &result, NULL));
    assert_int_equal(result, 42);
    rille_func_free(func);
    rille_context_free(context);
}

static void a_kernel_has_calls_shared_memory_and_warps(void **state)
{
    (void)state;
    rille_context *context = context_new();
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    const rille_type *array = rille_array_type(TYPE(I32), 1, NULL);
    int values = rille_argument_new(b, array, "values"),
        shift = rille_argument_new(b, TYPE(C64), "shift");
    rille_label label = {"values", 0};

    /* Inlined twice, its one check can be settled for the first copy alone. */
    rille_function *read =
        rille_function_new(b, "read", TYPE(I32), (const rille_type *[]){TYPE(I32)}, 1);
    rille_at(b, rille_location_new(b, "model.dsl", 3, 0, NULL, NULL));
    rille_return(b, rille_index(b, rille_argument(b, values), rille_parameter(b, 0), label));

    rille_at(b, NULL);
    rille_function *body = rille_function_new(b, "reverse", NULL, NULL, 0);
    rille_at(b, rille_location_new(b, "model.dsl", 9, 0, NULL, NULL));
    rille_value *thread = rille_thread_geometry(b, RILLE_THREAD_ID, 0);
    rille_value *offset =
        rille_convert(b, TYPE(I32), rille_field_value(b, rille_argument(b, shift), 1));
    rille_value *far = rille_binary(b, RILLE_ADD, thread, offset);
    rille_value *sum =
        rille_binary(b, RILLE_ADD, rille_call(b, read, &far), rille_call(b, read, &thread));
    rille_value *shared = rille_shared(b, array, (int64_t[]){64});
    rille_store(b, shared, thread, rille_warp_reduce(b, RILLE_ADD, sum), label);
    rille_barrier(b);
    rille_value *opposite = rille_binary(b, RILLE_SUB, rille_integer(b, TYPE(I32), 63), thread);
    rille_store(b, rille_argument(b, values), thread, rille_index(b, shared, opposite, label),
                label);
    rille_return(b, NULL);
    rille_kernel *kernel = rille_kernel_compile(b, body, NULL);
    rille_builder_free(b);

    float number[] = {5, 0};
    rille_datum arguments[] = {{.array = counting_array(context, 64)}, {.pointer = number}};
    rille_grid grid = {.blocks = {1, 1, 1}, .threads = {64, 1, 1}};
    assert_true(rille_launch(kernel, &grid, arguments, NULL));
    const int32_t *elements = rille_array_access(arguments[0].array, 0, 64, RILLE_READ, NULL);
    assert_int_equal(elements[63], 31 * 32);

    rille_error *error = NULL;
    number[1] = 1;
    assert_true(rille_launch(kernel, &grid, arguments, NULL));
    assert_false(rille_sync(context, &error));
    expect_error(error, RILLE_ERROR_BOUNDS, 3, "index 64 is out of bounds for 'values'");
    rille_array_free(arguments[0].array);
    rille_kernel_free(kernel);
    rille_context_free(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_name_the_front_ends_line),
        cmocka_unit_test(an_index_that_wraps_keeps_its_check),
        cmocka_unit_test(a_kernel_has_calls_shared_memory_and_warps),
        cmocka_unit_test(a_launch_checks_its_arguments),
        cmocka_unit_test(the_builders_first_error_sticks),
        cmocka_unit_test(a_runtime_must_state_its_flag),
        cmocka_unit_test(a_null_call_through_a_c_pointer_is_a_fault),
        cmocka_unit_test(a_host_function_is_called_with_its_captures),
    };
    return lacks_wanted_gpu() ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
}
