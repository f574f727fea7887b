/* What rille reads straight from LuaJIT's objects, because the C API does not give it, or not in
 * the tenth of a launch that a launch may spend here. The layouts are checked when rille loads. */
#ifndef RILLE_LUA_LUAJIT_H
#define RILLE_LUA_LUAJIT_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LUA_TCDATA = 10 };

/* Whether references between objects have 64 bits. It is the same for every state. */
extern bool luajit_is_gc64;

/* Whether math.ceil gives 0, not -0, between -1 and -0.5, as it did on x86 until 2023. */
extern bool luajit_ceil_drops_sign;

/* Whether 0.125 to two places is 0.13, as it is in older versions, and not C's 0.12. */
extern bool luajit_prints_ties_away;

/* Finds those out, and raises an error unless the functions below work. It takes, from the top
 * of the stack, an array of 24 bytes with a variable length, and the number of its ctype. */
void luajit_check_layout(lua_State *L);

/* The same for all closures of one prototype, and different from that of any other that lives. */
static inline const void *luajit_prototype(lua_State *L, int function)
{
    const char *closure = lua_topointer(L, function);
    uintptr_t bytecode = 0;
    if (luajit_is_gc64)
        memcpy(&bytecode, closure + 32, sizeof(uint64_t));
    else
        memcpy(&bytecode, closure + 16, sizeof(uint32_t));
    return (const void *)bytecode;
}

/* The number of the ctype of the cdata whose bytes lua_topointer gave. */
static inline int luajit_ctype(const void *payload)
{
    uint16_t id;
    memcpy(&id, (const char *)payload - (luajit_is_gc64 ? 6 : 2), sizeof id);
    return id;
}

/* The size in bytes of such a cdata, if it is an array of variable length. */
static inline size_t luajit_variable_size(const void *payload)
{
    uint32_t size;
    memcpy(&size, (const char *)payload - (luajit_is_gc64 ? 20 : 12), sizeof size);
    return size;
}

/* Where the closure keeps its environment, for GC64. */
static inline const void *luajit_environment_field(const void *closure)
{
    return (const char *)closure + 16;
}

/* The value of an upvalue, counted from 0, of the closure that lua_topointer gave. This and the
 * next two are for GC64 only, where a value is a double or a tag and an address inside a NaN. */
static inline uint64_t luajit_upvalue(const void *closure, int index)
{
    const uint64_t *const *upvalue = ((const uint64_t *const *const *)closure)[5 + index];
    return *upvalue[4];
}

static inline bool luajit_is_number(uint64_t value)
{
    return value >> 47 < 0x1fff2;
}

/* The bytes of a userdata that has at least `size`, or NULL. */
static inline const void *luajit_userdata(uint64_t value, size_t size)
{
    const uint32_t *object = (const uint32_t *)(uintptr_t)(value << 17 >> 17);
    return value >> 47 == 0x1fff3 && object[6] >= size ? object + 12 : NULL;
}

#endif
