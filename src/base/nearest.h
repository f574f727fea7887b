/* Guessing what a misspelt name was meant to be. */
#ifndef RILLE_BASE_NEAREST_H
#define RILLE_BASE_NEAREST_H

/* How many letters must be added, dropped, changed or swapped, whatever their case. */
int edits_between(const char *a, const char *b);

/* The nearest of the names, which end with NULL. */
const char *nearest_name(const char *wrong, const char *const *names);

#endif
