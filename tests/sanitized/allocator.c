/* In a build with AddressSanitizer, rille's calls of malloc and its kin are renamed to these, so
 * that a test can fail any one of them. Those of LLVM and the C library are left alone. */
#include <errno.h>
#include <lauxlib.h>
#include <sanitizer/lsan_interface.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static atomic_long countdown;

/* Makes the allocation with this number, from 1, fail; or with 0, none. Gives whether the one that
 * was last asked for did. */
bool scripted_fail_allocation(long number)
{
    return atomic_exchange(&countdown, number ? number + 1 : 0) == 1;
}

static bool fails(void)
{
    if (countdown < 2 || --countdown != 1)
        return false;
    errno = ENOMEM;
    return true;
}

#define SCRIPTED(result, name, parameters, arguments, failure)                                     \
    result scripted_##name parameters                                                              \
    {                                                                                              \
        return fails() ? (failure) : name arguments;                                               \
    }

/* clang-format off */
SCRIPTED(void *, malloc, (size_t size), (size), NULL)
SCRIPTED(void *, calloc, (size_t count, size_t size), (count, size), NULL)
SCRIPTED(void *, realloc, (void *old, size_t size), (old, size), NULL)
SCRIPTED(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL)
SCRIPTED(char *, strdup, (const char *text), (text), NULL)
SCRIPTED(char *, strndup, (const char *text, size_t most), (text, most), NULL)
SCRIPTED(FILE *, open_memstream, (char **text, size_t *size), (text, size), NULL)
SCRIPTED(void *, mmap, (void *at, size_t size, int rights, int flags, int file, off_t offset), (at, size, rights, flags, file, offset), MAP_FAILED)
/* clang-format on */

int scripted_asprintf(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = fails() ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

static void *allocate_for_lua(void *data, void *old, size_t old_size, size_t size)
{
    (void)data, (void)old_size;
    if (!size) {
        free(old);
        return NULL;
    }
    /* LuaJIT keeps some of its memory by addresses outside it. */
    __lsan_disable();
    void *memory = realloc(old, size);
    __lsan_enable();
    return memory;
}

/* LuaJIT's own heap is hidden from the sanitizer, which would miss a use of a collected object, and
 * take all that a live one holds for a leak. */
#pragma weak lua_newstate
lua_State *luaL_newstate(void)
{
    return lua_newstate(allocate_for_lua, NULL);
}
