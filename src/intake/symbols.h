/* What a module of any kind defines for others. */
#ifndef RILLE_INTAKE_SYMBOLS_H
#define RILLE_INTAKE_SYMBOLS_H

#include "base/arena.h"
#include "rille.h"

/* What is known of a symbol besides. */
struct symbol_detail {
    /* Its type as far as sizes go, even where C would not call it so; NULL if there is none. */
    const rille_type *shape;
    const char **parameter_names;
    rille_location where;
    size_t result_in_memory; /* the bytes that a first, hidden parameter points to; or 0 */
};

struct symbols {
    struct arena arena;
    rille_location where; /* the module's name, at line 0 */
    VECTOR(rille_symbol) list;
    VECTOR(struct symbol_detail) details;
};

/* The arena must jump. `parameters` may have NULLs, for what has no type. `names` may too. */
void symbols_add(struct symbols *symbols, rille_symbol symbol, rille_location where,
                 const rille_type *result, const rille_type *const *parameters, const char **names,
                 int count, bool is_variadic);

/* A struct that stands for any value of this size; NULL if it is 0 or too large to pass. */
const rille_type *type_of_size(size_t size);

/* The symbol's position, or -1. A C++ function may be named without its parameters. */
int symbols_find(const struct symbols *symbols, const char *name, bool is_kernel,
                 rille_error **error);

/* `declared` if it fits the symbol, or the symbol's own shape if that is NULL. */
const rille_type *symbols_type(const struct symbols *symbols, int symbol,
                               const rille_type *declared, rille_error **error);

/* Whether x86-64's C would give a function of this type, which passes structs, the symbol's shape.
 */
bool symbols_fit_in_c(const struct symbols *symbols, int symbol, const rille_type *declared);

/* The name as C++ source has it, such as "ns::scale<float>". It is the symbol itself, or in `name`.
 */
enum { SOURCE_NAME_SIZE = 256 };
const char *source_name(const char *symbol, char name[SOURCE_NAME_SIZE]);

/* Gives what `work` does, with the symbols' arena made to jump meanwhile. */
bool symbols_fill(struct symbols *symbols, bool (*work)(void *data), void *data,
                  rille_error **error);

/* These add the kernels. PTX ends with a zero. A cubin is checked well enough to give the driver.
 */
bool read_ptx(struct symbols *symbols, const char *text, rille_error **error);
bool read_cubin(struct symbols *symbols, const char *bytes, size_t size, rille_error **error);
bool looks_like_ptx(const char *text);

#endif
