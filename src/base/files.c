#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

char *file_read(int file, size_t *size)
{
    if (file < 0)
        return NULL;
    char *bytes = NULL, piece[BUFSIZ];
    FILE *copy = open_memstream(&bytes, size);
    ssize_t count = -1;
    while (copy && (count = read(file, piece, sizeof piece)) > 0 &&
           fwrite(piece, (size_t)count, 1, copy))
        ;
    int cause = errno;
    close(file);
    if (copy && fclose(copy) == 0 && !count)
        return bytes;
    free(bytes);
    errno = cause;
    return NULL;
}

static bool write_and_close(int file, const char *bytes, size_t size)
{
    for (ssize_t count; file >= 0 && size && (count = write(file, bytes, size)) > 0;) {
        bytes += count;
        size -= (size_t)count;
    }
    return file >= 0 && close(file) == 0 && !size;
}

bool file_replace(int folder, const char *path, mode_t mode, const void *bytes, size_t size)
{
    struct stat old;
    if (fstatat(folder, path, &old, 0) == 0 && !S_ISREG(old.st_mode))
        return write_and_close(openat(folder, path, O_WRONLY | O_CLOEXEC), bytes, size);
    /* Machines that share a disk may have the same numbers for their threads. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char *draft;
    if (asprintf(&draft, "%s.%x-%lx.new", path, gettid(), now.tv_nsec) < 0)
        return false;
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    bool is_written =
        write_and_close(file, bytes, size) && renameat(folder, draft, folder, path) == 0;
    int cause = errno;
    if (file >= 0 && !is_written)
        unlinkat(folder, draft, 0);
    free(draft);
    errno = cause;
    return is_written;
}
