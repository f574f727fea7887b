/* rille in a process that has two other LLVMs: a shared one that it uses, and the names of one that
 * it exports itself, as a program that links LLVM statically does. */
#include <dlfcn.h>

#include "support.h"

__attribute__((visibility("default"))) void *LLVMContextCreate(void)
{
    abort();
}

__attribute__((visibility("default"))) void *LLVMRunPasses(void)
{
    abort();
}

static void use_llvm(void *library)
{
    void *context = ((void *(*)(void))dlsym(library, "LLVMContextCreate"))();
    ((void (*)(void))dlsym(library, "LLVMInitializeX86TargetInfo"))();
    void *module = ((void *(*)(const char *, void *))dlsym(
        library, "LLVMModuleCreateWithNameInContext"))("theirs", context);
    char *text = ((char *(*)(void *))dlsym(library, "LLVMPrintModuleToString"))(module);
    assert_non_null(strstr(text, "theirs"));
    free(text);
    ((void (*)(void *))dlsym(library, "LLVMContextDispose"))(context);
}

TEST(neither_disturbs_the_other)
{
    static const char ir[] = "define i32 @seven() { ret i32 7 }";
    void *theirs = dlopen("libLLVM-15.so.1", RTLD_NOW | RTLD_GLOBAL);
    assert_non_null(theirs);
    use_llvm(theirs);
    rille_context *context = context_new();
    rille_module *module = rille_module_new(context, "seven.ll", ir, strlen(ir), NULL);
    assert_int_equal(((int (*)(void))rille_module_func(module, "seven", NULL))(), 7);
    rille_kernel *scale = scaling_loop(context, 3);
    rille_datum values = {.array = counting_array(context, 4)};
    assert_true(rille_parallel_for(scale, (int64_t[]){4}, &values, NULL));
    assert_int_equal(element_of(values.array, 3), 9);
    use_llvm(theirs);
    rille_array_free(values.array);
    rille_kernel_free(scale);
    rille_module_free(module);
    rille_context_free(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(neither_disturbs_the_other)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
