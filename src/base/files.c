#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

char *file_read(int file, size_t *size)
{
    if (file < 0)
        return NULL;
    char *bytes = NULL, piece[BUFSIZ];
    FILE *copy = open_memstream(&bytes, size);
    struct stat status;
    bool is_too_large = fstat(file, &status) == 0 && status.st_size > LARGEST_FILE;
    ssize_t count = -1, total = 0;
    while (copy && !is_too_large &&
           (count = TEMP_FAILURE_RETRY(read(file, piece, sizeof piece))) > 0 &&
           (total += count) <= LARGEST_FILE && fwrite(piece, (size_t)count, 1, copy))
        ;
    int cause = is_too_large || total > LARGEST_FILE ? EFBIG : errno;
    close(file);
    if (copy && fclose(copy) == 0 && !count)
        return bytes;
    free(bytes);
    errno = cause;
    return NULL;
}

static bool write_and_close(int file, const struct iovec *pieces, int count)
{
    size_t left = 0;
    for (const struct iovec *piece = pieces; file >= 0 && !left && piece < pieces + count;
         piece++) {
        const char *end = (char *)piece->iov_base + (left = piece->iov_len);
        for (ssize_t written; left && (written = write(file, end - left, left)) > 0;)
            left -= (size_t)written;
    }
    return file >= 0 && close(file) == 0 && !left;
}

static bool replace(int folder, const char *path, mode_t mode, const struct iovec *pieces,
                    int count)
{
    struct stat old;
    bool exists = fstatat(folder, path, &old, 0) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return write_and_close(openat(folder, path, O_WRONLY | O_CLOEXEC), pieces, count);
    /* Machines that share a disk may have the same numbers for their threads. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char *draft;
    if (asprintf(&draft, "%s.%x-%lx.new", path, gettid(), now.tv_nsec) < 0)
        return false;
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (exists && file >= 0)
        fchmod(file, old.st_mode);
    bool is_written =
        write_and_close(file, pieces, count) && renameat(folder, draft, folder, path) == 0;
    int cause = errno;
    if (file >= 0 && !is_written)
        unlinkat(folder, draft, 0);
    free(draft);
    errno = cause;
    return is_written;
}

bool file_replace(int folder, const char *path, mode_t mode, const void *bytes, size_t size)
{
    return replace(folder, path, mode, &(struct iovec){(void *)bytes, size}, 1);
}

/* Follows links to their end, where there need be no file yet. */
static bool find_target(const char *path, char target[PATH_MAX])
{
    enum { MOST_LINKS = 40 };
    char link[PATH_MAX];
    int length = snprintf(target, PATH_MAX, "%s", path), links = 0;
    for (ssize_t size; length < PATH_MAX && links < MOST_LINKS &&
                       (size = readlink(target, link, sizeof link)) > 0;
         links++) {
        const char *slash = *link == '/' ? NULL : strrchr(target, '/');
        int kept = slash ? (int)(slash - target) + 1 : 0;
        length = kept + snprintf(target + kept, (size_t)(PATH_MAX - kept), "%.*s", (int)size, link);
    }
    errno = links < MOST_LINKS ? ENAMETOOLONG : ELOOP;
    return length < PATH_MAX && links < MOST_LINKS;
}

bool file_save(const char *path, mode_t mode, const struct iovec *pieces, int count)
{
    char target[PATH_MAX];
    struct stat old;
    /* What is no file, as /dev/stdout may be, has links that lead to no name. */
    bool exists = stat(path, &old) == 0, is_special = exists && !S_ISREG(old.st_mode);
    return (!exists || access(path, W_OK) == 0) && (is_special || find_target(path, target)) &&
           replace(AT_FDCWD, is_special ? path : target, mode, pieces, count);
}
