#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 32 };

static int lesser(int x, int y)
{
    return x < y ? x : y;
}

static int differ(char x, char y)
{
    return tolower((unsigned char)x) != tolower((unsigned char)y);
}

int edits_between(const char *a, const char *b)
{
    int rows = (int)strnlen(a, LONGEST_NAME), columns = (int)strnlen(b, LONGEST_NAME);
    int edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            int *here = &edits[i][j];
            *here = !i || !j ? i + j
                             : lesser(lesser(edits[i - 1][j], edits[i][j - 1]) + 1,
                                      edits[i - 1][j - 1] + differ(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && !differ(a[i - 1], b[j - 2]) && !differ(a[i - 2], b[j - 1]))
                *here = lesser(*here, edits[i - 2][j - 2] + 1);
        }
    }
    return edits[rows][columns];
}

const char *nearest_name(const char *wrong, const char *const *names)
{
    const char *best = *names;
    /* Of two that are as near, one that it is the start of wins. */
    for (; *names; names++) {
        int begins = strncmp(wrong, *names, strlen(wrong)) == 0;
        best = edits_between(wrong, *names) - begins < edits_between(wrong, best) ? *names : best;
    }
    return best;
}
