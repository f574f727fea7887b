/* The C header for an exported object. The only names of the user's in it are ones that have been
 * checked, and those of parameters, cut down to what C allows. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/types.h"
#include "export/export.h"

static const struct {
    const char *in_c, *member;
} spellings[] = {
    [RILLE_BOOL] = {"bool ", "boolean"},     [RILLE_I8] = {"int8_t ", "i8"},
    [RILLE_U8] = {"uint8_t ", "u8"},         [RILLE_I16] = {"int16_t ", "i16"},
    [RILLE_U16] = {"uint16_t ", "u16"},      [RILLE_I32] = {"int32_t ", "i32"},
    [RILLE_U32] = {"uint32_t ", "u32"},      [RILLE_I64] = {"int64_t ", "i64"},
    [RILLE_U64] = {"uint64_t ", "u64"},      [RILLE_F32] = {"float ", "f32"},
    [RILLE_F64] = {"double ", "f64"},        [RILLE_ARRAY] = {"rille_array *", "array"},
    [RILLE_POINTER] = {"void *", "pointer"}, [RILLE_FUNCTION] = {"void *", "pointer"},
    [RILLE_STRUCT] = {"void *", "pointer"},  [RILLE_F16] = {"uint16_t ", "u16"},
    [RILLE_BF16] = {"uint16_t ", "u16"},     [RILLE_C64] = {"void *", "pointer"},
    [RILLE_C128] = {"void *", "pointer"},
};

/* The number keeps it apart from the others, and from C's own words. */
static void write_name(FILE *out, const argument_list *arguments, int position)
{
    const char *name = arguments->items[position].name;
    if (!isalpha((unsigned char)*name) || !isascii(*name))
        name = "argument";
    for (; *name; name++)
        fputc(isascii(*name) && isalnum(*name) ? *name : '_', out);
    fprintf(out, "_%d", position + 1);
}

static void write_comment(FILE *out, const argument_list *arguments)
{
    for (int i = 0; i < arguments->count; i++) {
        fputs("/* ", out);
        write_name(out, arguments, i);
        fputs(": ", out);
        for (const char *c = arguments->items[i].type->name; *c; c++)
            fputc(isascii(*c) && isprint(*c) && *c != '*' && *c != '?' ? *c : '_', out);
        fputs(" */\n", out);
    }
}

static void write_body(FILE *out, const struct stored_entry *entry, const rille_type *result)
{
    static const char *const calls[] = {[ENTRY_KERNEL] = "rille_launch(kernel, grid, values",
                                        [ENTRY_LOOP] = "rille_parallel_for(kernel, counts, values",
                                        [ENTRY_REDUCTION] =
                                            "rille_reduce(kernel, counts, values, &total"};
    const struct plan *plan = entry->plan;
    if (plan->kind == ENTRY_FUNCTION) {
        fprintf(out, "    return rille_module_call(module, \"%s\", values, %s, error);\n",
                entry->name, result ? "result" : "NULL");
        return;
    }
    if (result)
        fprintf(out, "    rille_datum total;\n    total.%s;\n",
                has_fields(result) ? "pointer = result" : "u64 = 0");
    result = result && !has_fields(result) ? result : NULL;
    if (result && plan->reduction == RILLE_CUSTOM)
        fprintf(out, "    total.%s = *result; /* the identity */\n",
                spellings[result->kind].member);
    fprintf(
        out,
        "    rille_kernel *kernel = rille_module_kernel(module, \"%s\", NULL, NULL, 0, error);\n"
        "    bool succeeded = kernel && %s, error);\n"
        "    rille_kernel_free(kernel);\n",
        entry->name, calls[plan->kind]);
    if (result)
        fprintf(out, "    *result = total.%s;\n", spellings[result->kind].member);
    fputs("    return succeeded;\n", out);
}

static void write_function(FILE *out, const char *prefix, const struct stored_entry *entry)
{
    const struct plan *plan = entry->plan;
    const argument_list *arguments = plan->signature ? &plan->parameters : &plan->arguments;
    const rille_type *result = plan->signature ? plan->signature->element : plan->result;
    write_comment(out, arguments);
    fprintf(out, "static inline bool %s_%s(rille_module *module, %s", prefix, entry->name,
            plan->kind == ENTRY_KERNEL ? "const rille_grid *grid, "
            : plan->rank               ? "const int64_t *counts, "
                                       : "");
    for (int i = 0; i < arguments->count; i++) {
        fputs(spellings[arguments->items[i].type->kind].in_c, out);
        write_name(out, arguments, i);
        fputs(", ", out);
    }
    if (result)
        fprintf(out, "%s%sresult, ", spellings[result->kind].in_c, has_fields(result) ? "" : "*");
    fprintf(out, "rille_error **error)\n{\n    rille_datum values[%d];\n    values[0].u64 = 0;\n",
            arguments->count + !arguments->count);
    for (int i = 0; i < arguments->count; i++) {
        fprintf(out, "    values[%d].%s = ", i, spellings[arguments->items[i].type->kind].member);
        write_name(out, arguments, i);
        fputs(";\n", out);
    }
    write_body(out, entry, result);
    fputs("}\n\n", out);
}

static struct hash hash_text(struct hash hash, const char *text)
{
    return hash_more(hash, text, strlen(text) + 1);
}

const char *export_interface_symbol(struct export *export)
{
    struct hash hash = {0};
    EACH (entry, export->stored.entries) {
        const struct plan *plan = entry->plan;
        const rille_type *result = plan->signature ? plan->signature : plan->result;
        if (!entry->name)
            continue;
        hash = hash_text(hash, arena_format(export->arena, "%s %d %d %d %s", entry->name,
                                            plan->kind, plan->rank, plan->reduction == RILLE_CUSTOM,
                                            result ? result->name : ""));
        for (int i = 0; !plan->signature && i < plan->arguments.count; i++)
            hash = hash_text(hash, plan->arguments.items[i].type->name);
    }
    return arena_format(export->arena,
                        "rille_mismatch_%s_%08x_has_other_types_than_its_header__export_both_again",
                        export->stored.name, (unsigned)hash.low);
}

struct blob export_header(struct export *export)
{
    const char *name = export->stored.name, *interface = export_interface_symbol(export);
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return export_keep(export, NULL, 0);
    fprintf(
        out,
        "/* Written by rille_export. A struct or a complex number is passed by its address. */\n"
        "#ifndef RILLE_EXPORTED_%1$s\n#define RILLE_EXPORTED_%1$s\n\n"
        "#include <rille.h>\n\n"
        "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
        "extern const rille_exported %1$s_rille;\nextern const volatile char %2$s;\n\n"
        "static inline rille_module *%1$s_open(rille_context *context, rille_error **error)\n"
        "{\n    return rille_module_open(context, %2$s ? &%1$s_rille : NULL, error);\n}\n\n",
        name, interface);
    EACH (entry, export->stored.entries)
        if (entry->name)
            write_function(out, name, entry);
    fputs("#ifdef __cplusplus\n}\n#endif\n\n#endif\n", out);
    bool is_written = fclose(out) == 0;
    return export_keep(export, is_written ? text : NULL, size);
}
