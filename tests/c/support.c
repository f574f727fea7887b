#include "support.h"

rille_context *context_new(void)
{
    rille_context *context = rille_context_new("test", RILLE_RUNTIME_WITH_CUDA, NULL);
    assert_non_null(context);
    return context;
}

void expect_error(rille_error *error, rille_error_kind kind, int line, const char *words)
{
    assert_non_null(error);
    assert_int_equal(error->kind, kind);
    assert_int_equal(error->where ? error->where->line : 0, line);
    if (!strstr(error->message, words))
        fail_msg("no '%s' in '%s'", words, error->message);
    rille_error_free(error);
}

rille_array *counting_array(rille_context *context, int64_t length)
{
    rille_array *array = rille_array_new(context, TYPE(I32), 1, &length, NULL);
    int32_t *elements = rille_array_access(array, 0, length, RILLE_OVERWRITE, NULL);
    for (int32_t i = 0; i < length; i++)
        elements[i] = i;
    return array;
}

rille_kernel *shifted_sum(rille_context *context)
{
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    int values = rille_argument_new(b, rille_array_type(TYPE(I32), 1, NULL), "values");
    int shift = rille_argument_new(b, TYPE(I32), "shift");
    int divisor = rille_argument_new(b, TYPE(I32), "divisor");
    rille_function *body =
        rille_function_new(b, "sum", TYPE(I32), (const rille_type *[]){TYPE(I32)}, 1);
    rille_at(b, rille_location_new(b, "model.dsl", 7, 3, NULL, NULL));
    rille_value *index =
        rille_binary(b, RILLE_ADD, rille_parameter(b, 0), rille_argument(b, shift));
    rille_value *element =
        rille_index(b, rille_argument(b, values), index, (rille_label){"values", 0});
    rille_return(b, rille_binary(b, RILLE_DIV, element, rille_argument(b, divisor)));
    rille_kernel *kernel = rille_reduction_compile(b, body, RILLE_SUM, NULL, NULL);
    rille_builder_free(b);
    assert_non_null(kernel);
    return kernel;
}

rille_kernel *scaling_loop(rille_context *context, int factor)
{
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    int values = rille_argument_new(b, rille_array_type(TYPE(I32), 1, NULL), "values");
    rille_function *body =
        rille_function_new(b, "scale", NULL, (const rille_type *[]){TYPE(I32)}, 1);
    rille_at(b, rille_location_new(b, "model.dsl", 9, 1, NULL, NULL));
    rille_label label = {"values", 0};
    rille_value *array = rille_argument(b, values), *i = rille_parameter(b, 0);
    rille_store(b, array, i,
                rille_binary(b, RILLE_MUL, rille_index(b, array, i, label),
                             rille_integer(b, TYPE(I32), factor)),
                label);
    rille_return(b, NULL);
    rille_kernel *kernel = rille_loop_compile(b, body, NULL);
    rille_builder_free(b);
    return kernel;
}

int32_t element_of(rille_array *array, int64_t index)
{
    const int32_t *element = rille_array_access(array, index, 1, RILLE_READ, NULL);
    return element ? *element : INT32_MIN;
}

bool lacks_wanted_gpu(void)
{
    rille_context *context = rille_context_new("test", RILLE_RUNTIME_WITH_CUDA, NULL);
    bool lacks =
        strcmp(rille_option(context, "gpu"), "on") == 0 && !rille_gate_ask(context).enabled;
    rille_context_free(context);
    return lacks;
}
