/* Text that is made from the bits of values: what kernels print, and the messages of some faults.
 */
#ifndef RILLE_BASE_TEXT_H
#define RILLE_BASE_TEXT_H

#include <stdio.h>

#include "base/sites.h"

/* Writes the site's pieces, and gives how many of the words they took. */
int text_write(FILE *file, const struct site *site, const rille_datum *words);

#endif
