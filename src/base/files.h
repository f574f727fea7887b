/* Whole files. After a failure errno says why. */
#ifndef RILLE_BASE_FILES_H
#define RILLE_BASE_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <sys/uio.h>

enum { LARGEST_FILE = 1 << 29 }; /* that is read; beyond it errno is EFBIG */

/* Gives the rest of the file and then a zero, for the caller to free; and closes it. `file` may be
 * the -1 of a failed open. */
char *file_read(int file, size_t *size);

/* What is at `path`, from `folder` as for openat, stays whole until all of this has been written. A
 * pipe or a device is written to, and not replaced. */
bool file_replace(int folder, const char *path, mode_t mode, const void *bytes, size_t size);

/* The same for a user's file, which may be a link or be protected. */
bool file_save(const char *path, mode_t mode, const struct iovec *pieces, int count);

#endif
