#include "jit/listing.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/files.h"
#include "base/map.h"
#include "codegen/flow.h"

struct listing {
    const char *code, *comment;
    const struct plan *plan;
    struct arena *arena;
    struct map *definitions; /* the line of each ".file 1" or "!1 =", by its number */
    struct map *sources;     /* each file's text, by its name */
    FILE *out;
    bool is_ptx;
};

struct place {
    const char *file; /* just inside its quotes */
    long line;
};

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + !!*end;
}

/* What follows these words on the line, which may be NULL; or NULL. */
static const char *after(const char *line, const char *words)
{
    const char *found = line ? memmem(line, strcspn(line, "\n"), words, strlen(words)) : NULL;
    return found ? found + strlen(words) : NULL;
}

static long number_at(const char *digits)
{
    return digits ? strtol(digits, NULL, 10) : 0;
}

static void **definition_at(struct listing *l, const char *digits)
{
    long number = digits ? number_at(digits) : -1;
    return map_slot(l->arena, &l->definitions, &number, sizeof number);
}

static struct place place_of(struct listing *l, const char *line)
{
    const char *numbers = after(line, "\t.loc\t"), *node = after(line, "!dbg !");
    if (numbers)
        return (struct place){after(*definition_at(l, numbers), "\""),
                              number_at(after(numbers, " "))};
    if (!node)
        return (struct place){after(line, "//## File \""), number_at(after(line, "\", line "))};
    const char *location = *definition_at(l, node),
               *scope = *definition_at(l, after(location, "scope: !")),
               *file = *definition_at(l, after(scope, "file: !"));
    return (struct place){after(file, "filename: \""),
                          number_at(after(location, "DILocation(line: "))};
}

/* Each form spells bytes beyond ASCII in its own way, so such a name is taken to be the kernel's.
 */
static const char *name_of(struct listing *l, const char *quoted)
{
    const char *name = arena_format(l->arena, "%.*s", (int)strcspn(quoted, "\"\n"), quoted),
               *rest = after(quoted, "\" \""); /* assembly has the folder apart */
    if (rest)
        name = arena_format(l->arena, "%s/%.*s", name, (int)strcspn(rest, "\"\n"), rest);
    const char *own = l->plan->where ? l->plan->where->file : name;
    size_t same = 0;
    while (name[same] && name[same] == own[same])
        same++;
    return own[same] && !isascii(own[same]) ? own : name;
}

static const char *source_of(struct listing *l, const char *name)
{
    void **slot = map_slot(l->arena, &l->sources, name, strlen(name));
    struct stat status;
    size_t size;
    char *text = !*slot && stat(name, &status) == 0 && S_ISREG(status.st_mode)
                     ? file_read(open(name, O_RDONLY | O_CLOEXEC), &size)
                     : NULL;
    if (text)
        arena_adopt(l->arena, text, free);
    if (!*slot)
        *slot = text ? text : "";
    return *slot;
}

static void write_source(struct listing *l, struct place place)
{
    const char *name = name_of(l, place.file), *text = source_of(l, name);
    text += strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    for (long line = 1; line < place.line && *text; line++)
        text = next_line(text);
    text += strspn(text, " \t");
    char *said = arena_format(l->arena, "%.*s:%ld: %.*s", (int)strcspn(name, "\r\n"), name,
                              place.line, (int)strcspn(text, "\r\n"), text);
    /* The assembler refuses any other byte, even in a comment. */
    for (char *c = said; *c && l->is_ptx; c++)
        *c = isascii(*c) && (isprint(*c) || *c == '\t') ? *c : '?';
    fprintf(l->out, "%s %s\n", l->comment, said);
}

static void annotate(struct arena *arena, void *data)
{
    struct listing *l = data;
    l->arena = arena;
    for (const char *line = l->code; *line; line = next_line(line)) {
        const char *digits = *line == '!' ? line + 1 : after(line, "\t.file\t");
        if (digits && isdigit((unsigned char)*digits))
            *definition_at(l, digits) = (void *)line;
    }
    struct place last = {0};
    for (const char *line = l->code; *line && !after(line, "\t.section\t.debug");
         line = next_line(line)) {
        struct place place = place_of(l, line);
        if (place.file && place.line &&
            (place.line != last.line ||
             strncmp(place.file, last.file, strcspn(place.file, "\n")) != 0))
            write_source(l, last = place);
        if (!after(line, "\t.loc\t") && !after(line, "//## File "))
            fwrite(line, 1, (size_t)(next_line(line) - line), l->out);
    }
}

char *listing_with_source(char *code, const char *comment, bool is_ptx, const struct plan *plan,
                          rille_error **error)
{
    if (!code)
        return NULL;
    char *text = NULL;
    size_t size;
    struct listing listing = {code, comment, plan, .out = open_memstream(&text, &size),
                              .is_ptx = is_ptx};
    bool is_made = listing.out && with_arena(annotate, &listing, NULL);
    is_made &= listing.out && fclose(listing.out) == 0;
    free(code);
    if (is_made)
        return text;
    free(text);
    fail_memory(error);
    return NULL;
}

char *listing_without_folders(char *code)
{
    char *to = code;
    for (const char *line = code, *end; line && *line; line = end) {
        end = next_line(line);
        const char *path = after(after(line, "\t.file\t"), "\"");
        path = path ? path : after(line, "!DIFile(filename: \"");
        if (path && (*path == '/' || strncmp(path, "./", 2) == 0)) {
            const char *name = *path == '.'
                                   ? path + 2
                                   : (const char *)memrchr(path, '/', strcspn(path, "\"\n")) + 1;
            to = (char *)memmove(to, line, (size_t)(path - line)) + (path - line);
            line = name;
        }
        to = (char *)memmove(to, line, (size_t)(end - line)) + (end - line);
    }
    if (to)
        *to = 0;
    return code;
}
