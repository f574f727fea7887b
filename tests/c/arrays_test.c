/* Views, copies, graphs, events and DLPack from C, on the device that RILLE_GPU chooses. */
#include <dlpack/dlpack.h>

#include "support.h"

TEST(views_share_their_elements_until_those_are_discarded)
{
    rille_context *context = context_new();
    rille_array *all = counting_array(context, 12),
                *matrix = rille_array_reshape(all, 2, (int64_t[]){3, 4}, NULL),
                *turned = rille_array_transpose(matrix, (int[]){1, 0}, NULL),
                *backward = rille_array_slice(turned, 0, 3, 2, -2, NULL);
    assert_ptr_equal(backward->type, rille_strided_type(TYPE(I32), 2, NULL));
    assert_int_equal(element_of(backward, 1), element_of(all, 7));
    assert_int_equal(element_of(backward, 5), element_of(all, 9));
    rille_error *error = NULL;
    assert_null(rille_array_slice(all, 0, 10, 2, 2, &error));
    expect_error(error, RILLE_ERROR_BOUNDS, 0, "index 12 is out of bounds (length 12)");
    rille_array_discard(all);
    assert_null(rille_array_access(backward, 0, 1, RILLE_READ, &error));
    expect_error(error, RILLE_ERROR_ARGUMENT, 0, "has been freed");
    rille_array *each[] = {all, matrix, turned, backward};
    for (int i = 0; i < 4; i++)
        rille_array_free(each[i]);
    rille_context_free(context);
}

TEST(a_graph_outlives_all_that_it_uses)
{
    rille_context *context = context_new();
    rille_stream *stream = rille_default_stream(context, NULL);
    rille_kernel *triple = scaling_loop(context, 3);
    rille_array *values = counting_array(context, 8), *seen = counting_array(context, 8);
    int32_t first = element_of(values, 5);
    rille_error *error = NULL;
    assert_true(rille_graph_begin(stream, NULL));
    assert_true(rille_parallel_for(triple, (int64_t[]){8}, &(rille_datum){.array = values}, NULL));
    assert_true(rille_array_copy(stream, seen, values, NULL));
    assert_false(rille_stream_wait(stream, &error));
    expect_error(error, RILLE_ERROR_REFUSED, 0, "a graph cannot record a wait");
    rille_graph *graph = rille_graph_end(stream, NULL, NULL);
    rille_kernel_free(triple);
    rille_array_free(values);
    rille_context_free(context);

    rille_event *start = rille_event_new(stream, NULL);
    for (int round = 0; round < 2; round++)
        assert_true(rille_graph_launch(graph, stream, NULL));
    rille_event *stop = rille_event_new(stream, NULL);
    double seconds = 0;
    assert_true(rille_event_seconds(start, stop, &seconds, NULL) && seconds > 0);
    rille_graph_free(graph);
    assert_int_equal(element_of(seen, 5), 9 * first);
    rille_event_free(start);
    rille_event_free(stop);
    rille_array_free(seen);
}

static void count_deletion(DLManagedTensor *tensor)
{
    ++*(int *)tensor->manager_ctx;
}

TEST(a_tensor_of_the_host_is_used_on_any_device_and_deleted_once)
{
    int32_t numbers[] = {1, 2, 3};
    int deletions = 0;
    DLManagedTensor tensor = {
        {numbers, {kDLCPU, 0}, 1, {kDLInt, 32, 2}, (int64_t[]){2}, NULL, sizeof *numbers},
        &deletions,
        count_deletion};
    rille_context *context = context_new();
    rille_stream *stream = rille_default_stream(context, NULL);
    rille_error *error = NULL;
    assert_null(rille_array_from_dlpack(stream, &tensor, &error));
    expect_error(error, RILLE_ERROR_ARGUMENT, 0, "32 bits and 2 lanes");

    tensor.dl_tensor.dtype.lanes = 1;
    rille_array *array = rille_array_from_dlpack(stream, &tensor, NULL);
    rille_kernel *triple = scaling_loop(context, 3);
    assert_true(rille_parallel_for(triple, (int64_t[]){2}, &(rille_datum){.array = array}, NULL));
    assert_true(numbers[0] == 1 && numbers[1] == 6 && numbers[2] == 9);
    DLManagedTensor *again = rille_array_to_dlpack(array, stream, NULL);
    rille_array_free(array);
    rille_kernel_free(triple);
    rille_context_free(context);
    assert_true(again->dl_tensor.data == numbers + 1 && deletions == 0);
    again->deleter(again);
    assert_int_equal(deletions, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_share_their_elements_until_those_are_discarded),
        cmocka_unit_test(a_graph_outlives_all_that_it_uses),
        cmocka_unit_test(a_tensor_of_the_host_is_used_on_any_device_and_deleted_once),
    };
    return lacks_wanted_gpu() ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
}
