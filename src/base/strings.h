#ifndef RILLE_BASE_STRINGS_H
#define RILLE_BASE_STRINGS_H

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Puts a question mark for each control character, so that a name cannot pass for a line. */
static inline char *text_on_one_line(char *text)
{
    for (char *c = text; *c; c++)
        *c = iscntrl((unsigned char)*c) ? '?' : *c;
    return text;
}

#endif
