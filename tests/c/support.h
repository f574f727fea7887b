/* What the tests in C share. */
#ifndef RILLE_TESTS_SUPPORT_H
#define RILLE_TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "rille.h"

#define TYPE(kind) rille_scalar_type(RILLE_##kind)
#define TEST(name) static void name(void **state __attribute__((unused)))

enum { SKIPPED = 77 };

bool lacks_wanted_gpu(void);
rille_context *context_new(void);
/* It frees the error. `line` is 0 for one with no location. */
void expect_error(rille_error *error, rille_error_kind kind, int line, const char *words);

/* These arrays are of i32. An element that cannot be read is INT32_MIN. */
rille_array *counting_array(rille_context *context, int64_t length);
int32_t element_of(rille_array *array, int64_t index);

/* The sum of values[i + shift] / divisor, from line 7 of a DSL. */
rille_kernel *shifted_sum(rille_context *context);
/* values[i] *= factor, from line 9. */
rille_kernel *scaling_loop(rille_context *context, int factor);

#endif
