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
extern bool luajit_is_gc64 __attribute__((visibility("hidden")));

/* Whether math.ceil gives 0, not -0, between -1 and -0.5, as it did on x86 until 2023. */
extern bool luajit_ceil_drops_sign;

/* Whether 0.125 to two places is 0.13, as it is in older versions, and not C's 0.12. */
extern bool luajit_prints_ties_away;

/* Finds those out, and raises an error unless the functions below work. It comes before them. */
void luajit_examine(lua_State *L);

/* The same for those of cdata. On top of the stack are an array of 24 bytes with a variable length,
 * and the number of its ctype. */
void luajit_check_cdata(lua_State *L);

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

/* Whether the collector has set this userdata aside for its finalizer. */
static inline bool luajit_is_finalized(const void *payload)
{
    enum { FINALIZED = 8 };
    return ((const unsigned char *)payload)[luajit_is_gc64 ? -40 : -20] & FINALIZED;
}

/* Where the closure keeps its environment, for GC64. */
static inline const void *luajit_environment_field(const void *closure)
{
    return (const char *)closure + 16;
}

/* The value of an upvalue, counted from 0, of the closure that lua_topointer gave. This and the
 * next three are for GC64 only, where a value is a double or a tag and an address inside a NaN. */
static inline uint64_t luajit_upvalue(const void *closure, int index)
{
    const uint64_t *const *upvalue = ((const uint64_t *const *const *)closure)[5 + index];
    return *upvalue[4];
}

enum { TAG_SHIFT = 47, TAG_INTEGER = 0x1fff2, TAG_USERDATA, TAG_TABLE, TAG_FUNCTION = 0x1fff7 };

static inline void *luajit_object(uint64_t value)
{
    return (void *)(uintptr_t)(value & ((UINT64_C(1) << TAG_SHIFT) - 1));
}

static inline bool luajit_number(uint64_t value, double *number)
{
    if (value >> TAG_SHIFT < TAG_INTEGER)
        memcpy(number, &value, sizeof value);
    else if (value >> TAG_SHIFT == TAG_INTEGER)
        *number = (int32_t)value;
    return value >> TAG_SHIFT <= TAG_INTEGER;
}

/* The bytes of a userdata that has at least `size`, or NULL. */
static inline void *luajit_userdata(uint64_t value, size_t size)
{
    uint32_t *object = luajit_object(value);
    return value >> TAG_SHIFT == TAG_USERDATA && object[6] >= size ? object + 12 : NULL;
}

/* The value at an index of the stack; or NULL, if the C API must be asked. */
static inline const uint64_t *luajit_slot(lua_State *L, int index)
{
    if (__builtin_expect(!luajit_is_gc64 || index <= LUA_REGISTRYINDEX, false))
        return NULL;
    const uint64_t *base = ((const uint64_t **)L)[4], *top = ((const uint64_t **)L)[5];
    return index < 0 ? top + index : index <= top - base ? base + index - 1 : NULL;
}

/* The rest work with any LuaJIT. They give false or NULL for a value of another type. */
static inline bool number_at(lua_State *L, int index, double *number)
{
    const uint64_t *slot = luajit_slot(L, index);
    if (slot)
        return luajit_number(*slot, number);
    return lua_type(L, index) == LUA_TNUMBER && (*number = lua_tonumber(L, index), true);
}

static inline void *userdata_at(lua_State *L, int index, size_t size)
{
    const uint64_t *slot = luajit_slot(L, index);
    if (slot)
        return luajit_userdata(*slot, size);
    void *bytes = lua_touserdata(L, index);
    return bytes && lua_objlen(L, index) >= size ? bytes : NULL;
}

static inline bool is_table_at(lua_State *L, int index)
{
    const uint64_t *slot = luajit_slot(L, index);
    return slot ? *slot >> TAG_SHIFT == TAG_TABLE : lua_istable(L, index);
}

/* As lua_topointer gives it. */
static inline const void *function_at(lua_State *L, int index)
{
    const uint64_t *slot = luajit_slot(L, index);
    if (slot)
        return *slot >> TAG_SHIFT == TAG_FUNCTION ? luajit_object(*slot) : NULL;
    return lua_isfunction(L, index) ? lua_topointer(L, index) : NULL;
}

/* The same for all closures of one prototype, and different from that of any other that lives. */
static inline const void *luajit_prototype(lua_State *L, int function)
{
    const char *closure = function_at(L, function);
    uintptr_t bytecode = 0;
    if (closure && luajit_is_gc64)
        memcpy(&bytecode, closure + 32, sizeof(uint64_t));
    else if (closure)
        memcpy(&bytecode, closure + 16, sizeof(uint32_t));
    return (const void *)bytecode;
}

#endif
