/* Builds the sum of i * i for i from 0 to 9, and runs it on the GPU if there is one. */
#include <rille.h>
#include <stdio.h>

int main(void)
{
    rille_error *error = NULL;
    rille_context *context = rille_context_new("embed", RILLE_RUNTIME_STANDALONE, &error);
    rille_builder *b = context ? rille_builder_new(context, NULL, 0, &error) : NULL;
    rille_kernel *kernel = NULL;
    if (b) {
        const rille_type *i32 = rille_scalar_type(RILLE_I32);
        rille_function *square = rille_function_new(b, "square", i32, &i32, 1);
        rille_value *i = rille_parameter(b, 0);
        rille_return(b, rille_binary(b, RILLE_MUL, i, i));
        kernel = rille_reduction_compile(b, square, RILLE_SUM, NULL, &error);
    }
    rille_datum sum;
    bool succeeded = kernel && rille_reduce(kernel, (int64_t[]){10}, NULL, &sum, &error);
    if (succeeded)
        printf("%d\n", sum.i32);
    else
        fprintf(stderr, "%s\n", error->message);
    rille_error_free(error);
    rille_kernel_free(kernel);
    rille_builder_free(b);
    rille_context_free(context);
    return succeeded ? 0 : 1;
}
