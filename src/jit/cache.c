/* An entry is a file named by its key, in one of 256 folders. Each has an equal share of the room,
 * so a write need look at only one of them to keep the bound, and processes need no lock. */
#include "jit/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "jit/context.h"

enum { SHELVES = 256, KEY_DIGITS = 32, NAME_SIZE = 96, BLOCK_BYTES = 512, PRIVATE = 0700 };

/* It follows the image, so that the image can stay where it was read. */
struct footer {
    struct hash key;
    int64_t width;
    struct tiling tiling;
    uint64_t checksum; /* of all that comes before it */
};

/* What is in it gets run, so nobody else may be able to put anything there. */
static bool is_private(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static int open_private(int folder, const char *name, int flags)
{
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | flags);
    if (file < 0 || is_private(file))
        return file;
    close(file);
    errno = EPERM;
    return -1;
}

static void make_folders(const char *path)
{
    char part[OPTION_PATH_SIZE];
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        snprintf(part, sizeof part, "%.*s", (int)(end - path), path);
        mkdir(part, PRIVATE);
    }
}

static int open_shelf(const struct options *options, unsigned number, bool makes)
{
    char name[4];
    snprintf(name, sizeof name, "%02x", number % SHELVES);
    if (makes && access(options->cache_dir, F_OK))
        make_folders(options->cache_dir);
    int root = open_private(AT_FDCWD, options->cache_dir, O_DIRECTORY);
    if (root < 0)
        return -1;
    if (makes)
        mkdirat(root, name, PRIVATE);
    int shelf = open_private(root, name, O_DIRECTORY | O_NOFOLLOW);
    close(root);
    return shelf;
}

static const char *name_of(struct hash key, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%016" PRIx64 "%016" PRIx64 ".code", key.high, key.low);
    return name;
}

bool cache_read(const struct options *options, struct hash key, struct variant *variant)
{
    int shelf = open_shelf(options, (unsigned)key.low, false);
    if (shelf < 0)
        return false;
    char name[NAME_SIZE];
    size_t size = 0;
    char *bytes = file_read(open_private(shelf, name_of(key, name), O_NOFOLLOW), &size);
    struct footer footer = {0};
    if (bytes && size > sizeof footer)
        memcpy(&footer, bytes + size - sizeof footer, sizeof footer);
    bool is_whole = bytes && size > sizeof footer && memcmp(&footer.key, &key, sizeof key) == 0 &&
                    footer.checksum == checksum_of(bytes, size - sizeof footer.checksum);
    if (is_whole) {
        utimensat(shelf, name, NULL, 0);
        variant->image = bytes;
        variant->image_size = size - sizeof footer;
        variant->width = (int)footer.width;
        variant->tiling = footer.tiling;
    } else {
        free(bytes);
    }
    close(shelf);
    return is_whole;
}

struct stock {
    rille_cache total;
    char oldest[NAME_SIZE];
};

/* It counts the drafts that killed processes have left too, and nothing that is not rille's. */
static struct stock take_stock(int shelf, bool clears)
{
    struct stock stock = {0};
    double earliest = 0;
    int folder = openat(shelf, ".", O_RDONLY | O_CLOEXEC);
    DIR *list = folder < 0 ? NULL : fdopendir(folder);
    for (struct dirent *entry; list && (entry = readdir(list));) {
        struct stat status;
        const char *name = entry->d_name;
        if (strspn(name, "0123456789abcdef") != KEY_DIGITS ||
            strncmp(name + KEY_DIGITS, ".code", strlen(".code")) != 0 ||
            fstatat(shelf, name, &status, AT_SYMLINK_NOFOLLOW) ||
            (clears && unlinkat(shelf, name, 0) == 0))
            continue;
        double used = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
        if (!stock.total.entries++ || used < earliest) {
            earliest = used;
            snprintf(stock.oldest, NAME_SIZE, "%.*s", NAME_SIZE - 1, name);
        }
        stock.total.bytes += (uint64_t)status.st_blocks * BLOCK_BYTES;
    }
    if (list)
        closedir(list);
    return stock;
}

void cache_write(const struct options *options, struct hash key, const struct variant *variant)
{
    uint64_t share = ((uint64_t)options->values[OPTION_CACHE_SIZE] << 20) / SHELVES;
    struct footer footer = {key, variant->width, variant->tiling, 0};
    size_t size = variant->image_size + sizeof footer;
    int shelf = size <= share ? open_shelf(options, (unsigned)key.low, true) : -1;
    if (shelf < 0)
        return;
    char *bytes = malloc(size), name[NAME_SIZE];
    if (bytes) {
        memcpy(mempcpy(bytes, variant->image, variant->image_size), &footer, sizeof footer);
        footer.checksum = checksum_of(bytes, size - sizeof footer.checksum);
        memcpy(bytes + variant->image_size, &footer, sizeof footer);
        file_replace(shelf, name_of(key, name), S_IRUSR | S_IWUSR, bytes, size);
    }
    free(bytes);
    for (struct stock stock = take_stock(shelf, false);
         stock.total.bytes > share && unlinkat(shelf, stock.oldest, 0) == 0;)
        stock = take_stock(shelf, false);
    close(shelf);
}

static const char *find_problem(const struct options *options)
{
    if (options->values[OPTION_CACHE] == CACHE_OFF)
        return "it is switched off";
    if (!*options->cache_dir)
        return "there is no HOME; set RILLE_CACHE_DIR";
    int root = open_private(AT_FDCWD, options->cache_dir, O_DIRECTORY);
    if (root < 0)
        return errno == ENOENT  ? NULL
               : errno == EPERM ? "another user owns its folder, or can write to it"
                                : "its folder cannot be read";
    close(root);
    return NULL;
}

rille_cache rille_cache_survey(const rille_context *context, bool clears)
{
    rille_cache cache = {.problem = find_problem(&context->options)};
    for (unsigned number = 0; number < SHELVES; number++) {
        int shelf = open_shelf(&context->options, number, false);
        if (shelf < 0)
            continue;
        struct stock stock = take_stock(shelf, clears);
        cache.entries += stock.total.entries;
        cache.bytes += stock.total.bytes;
        close(shelf);
    }
    return cache;
}
