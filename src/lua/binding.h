/* What the Lua module keeps for one lua_State, and the userdata that it hands to Lua. */
#ifndef RILLE_LUA_BINDING_H
#define RILLE_LUA_BINDING_H

#include <pthread.h>
#include <sys/types.h>

#include "base/arena.h"
#include "lua/luajit.h"
#include "rille.h"

enum { CACHE_BUCKETS = 256, MOST_SCALAR_CTYPES = 16, OPTION_TEXT_SIZE = 8 };

/* The options that change generated code. Text is padded with NULs. Empty and 0 mean not set. */
enum { LIBRARY_OPTIONS = 3 };
extern const char *const library_options[LIBRARY_OPTIONS];
struct code_options {
    char texts[LIBRARY_OPTIONS][OPTION_TEXT_SIZE];
    int limits[RILLE_MOST_DEPTH + 1];
    int16_t has_unique_indices, commutes; /* wide enough to leave no padding */
};

struct binding {
    rille_context *context; /* NULL once the state is closing */
    struct code_options options;
    bool device_announced, cpu_announced, traces;
    int hooks;    /* a reference to the table of functions from lua/rille/ that C calls */
    int builtins; /* a reference to the table from function to its place in builtins.c, or its name
                   */
    int types;    /* a reference to the table from rille_type to its userdata */

    /* The ctypes that are typed scalars. A type of NULL is the box of lua/rille/scalar.lua. */
    struct scalar_ctype {
        int id;
        const rille_type *type;
    } scalar_ctypes[MOST_SCALAR_CTYPES];
    int scalar_ctype_count;

    struct specialization *cache[CACHE_BUCKETS];
    int cached;
    bool is_looking_up; /* Lua code is running in the middle of a search of the cache */
    uint64_t clock;

    /* The coroutine and thread that are inside a host function, where a callback may enter Lua. */
    lua_State *caller;
    pthread_t caller_thread;
    uint32_t externs;

    pthread_mutex_t streams_lock; /* around the next and `stray_fault`, since any thread may exit */
    struct user_stream *streams;  /* see streams.c */
    rille_stream *running;        /* that s:run has put in use, or NULL */
    bool is_recording;
    rille_error *stray_fault; /* of a stream that has been collected */
    double unseen_bytes;      /* of arrays, of which the collector has not yet been told */

    char stage[16], shown[64], target[16]; /* see showing.c */

    pthread_t asker; /* of the gate */
    bool is_asking;

    pid_t process;
    struct binding *next; /* of those whose faults are reported at exit */
};

/* Tells the trace which line of the program is running. */
void trace_caller(lua_State *L, const struct binding *binding);

/* Every C function of the module has the binding as its first upvalue. */
static inline struct binding *binding_of(lua_State *L)
{
    struct binding *binding = lua_touserdata(L, lua_upvalueindex(1));
    if (!binding->context)
        luaL_error(L, "rille has been closed");
    if (binding->traces)
        trace_caller(L, binding);
    return binding;
}

/* For C that has no such upvalue. NULL unless rille is open in the state. */
struct binding *binding_in(lua_State *L);

/* Adds functions to the table on top of the stack. The binding's userdata is just below it. */
void binding_register(lua_State *L, const luaL_Reg *functions);
void push_hook(lua_State *L, const struct binding *binding, const char *name);

/* As lua_gc, unless the state is closing. */
void run_collector(lua_State *L, const struct binding *binding, int what, int kilobytes);
/* Runs the collector until every array and graph that is garbage has been freed. */
void collect_everything(lua_State *L);

/* Says, the first time that work falls to the CPU unasked, that it has and why. */
void announce_device(struct binding *binding);

/* A userdata of ours begins with the address of one of these. */
extern const char array_mark, type_mark, callable_mark;

/* lua/rille/array.lua reads this through the FFI. */
#define ARRAY_OBJECT_FIELDS                                                                        \
    const char *mark;                                                                              \
    void *array;                                                                                   \
    const struct {                                                                                 \
        unsigned char *bytes, *pages;                                                              \
        const int *busy;                                                                           \
        bool is_shared;                                                                            \
    } *window;                                                                                     \
    int64_t offset, stride;                                                                        \
    double shape[3];

struct array_object {
    ARRAY_OBJECT_FIELDS
};

struct type_object {
    const char *mark;
    const rille_type *type;
};

enum callable_kind { CALLABLE_KERNEL, CALLABLE_FUNC, CALLABLE_EXTERN };

/* Its environment table has its Lua function, if any, at 1. There is no padding, so that two can be
 * compared as bytes. */
struct callable_object {
    const char *mark;
    const rille_type *type; /* NULL if none was declared */
    void *address;          /* of an extern that has been found */
    enum callable_kind kind;
    uint32_t serial; /* tells externs apart */
    struct code_options options;
};

/* Users hold a host function or an extern as a table, with the object under the key &callable_mark.
 * The FFI would take a userdata for a function pointer, and jump to its bytes. */
static inline void push_callable_object(lua_State *L, int index)
{
    if (!is_table_at(L, index)) {
        lua_pushvalue(L, index);
        return;
    }
    lua_pushlightuserdata(L, (void *)&callable_mark);
    lua_rawget(L, index < 0 ? index - 1 : index);
}

static inline void push_body(lua_State *L, int callable)
{
    if (is_table_at(L, callable)) {
        push_callable_object(L, callable);
        lua_getfenv(L, -1);
        lua_remove(L, -2);
    } else {
        lua_getfenv(L, callable);
    }
    lua_rawgeti(L, -1, 1);
    lua_replace(L, -2);
}

/* Pushes a callable whose function is at `body`, with the options of the table at `options`. */
struct callable_object *push_callable(lua_State *L, const struct binding *binding,
                                      enum callable_kind kind, int body, int options);

/* Checks the setting, and sets it. */
bool set_code_option(struct code_options *options, rille_setting setting, rille_error **error);

#define OPERATORS_TEXT "\"+\", \"*\", \"min\", \"max\" or {combine, identity}"

/* RILLE_CUSTOM if there is no such operator. */
rille_reduction reduction_named(const char *name);

/* `base`, with what is set in `overrides`. */
static inline struct code_options overridden(struct code_options base,
                                             const struct code_options *overrides)
{
    struct code_options result = *overrides;
    for (int i = 0; i < LIBRARY_OPTIONS; i++)
        if (!*result.texts[i])
            memcpy(result.texts[i], base.texts[i], OPTION_TEXT_SIZE);
    return result;
}

static inline void *to_object(lua_State *L, int index, const char *mark)
{
    const char **object = (const char **)userdata_at(L, index, sizeof mark);
    return object && *object == mark ? (void *)object : NULL;
}

static inline struct callable_object *to_callable(lua_State *L, int index)
{
    push_callable_object(L, index);
    struct callable_object *callable = to_object(L, -1, &callable_mark);
    lua_pop(L, 1);
    return callable;
}

/* NULL if the value is not one. */
static inline rille_array *to_array(lua_State *L, int index)
{
    const struct array_object *object = to_object(L, index, &array_mark);
    return object ? object->array : NULL;
}

/* The userdata is made first, so that no Lua error can leak the array. Adopting raises the error if
 * there is no array, and otherwise returns 1. */
struct array_object *push_empty_array(lua_State *L);
int adopt_array(lua_State *L, const struct binding *binding, struct array_object *object,
                rille_array *array, rille_error *error);
rille_array *check_array(lua_State *L, const struct binding *binding, int index);
void push_array_view(lua_State *L, const struct binding *binding, const rille_array *array);

/* The value of a cdata that is a pointer. */
static inline void *pointer_at(lua_State *L, int index)
{
    return *(void *const *)lua_topointer(L, index);
}

static inline const rille_type *to_type(lua_State *L, int index)
{
    const struct type_object *object = to_object(L, index, &type_mark);
    return object ? object->type : NULL;
}

/* The type of a typed scalar, whose value is put in `datum`; or NULL. */
const rille_type *to_scalar(lua_State *L, const struct binding *binding, int index,
                            rille_datum *datum);

/* A number as a store to an array of `type` would leave it, but with infinities saturating. */
rille_datum datum_from_number(const rille_type *type, double number);
double datum_to_number(const rille_type *type, rille_datum datum);
/* Takes a Lua number or a typed scalar; for anything else it leaves `number` alone. */
bool to_number(lua_State *L, const struct binding *binding, int index, double *number);

/* A number from Lua that is a whole count; raises an error naming `what` otherwise. */
int64_t check_count(lua_State *L, const struct binding *binding, int index, const char *what);

const rille_type *check_type(lua_State *L, const struct binding *binding, int index);
void push_type(lua_State *L, const struct binding *binding, const rille_type *type);

/* The value in a few words, for a message. It may leave a string on the stack. */
const char *describe(lua_State *L, int index);

/* Raise Lua errors. The first frees `error`. One with no location gets the calling Lua line. */
_Noreturn void raise_error(lua_State *L, const struct binding *binding, rille_error *error);
/* The same, with the chain of calls continued into Lua. */
_Noreturn void raise_from_call(lua_State *L, const struct binding *binding, rille_error *error);
_Noreturn void raise_new(lua_State *L, const struct binding *binding, rille_error_kind kind,
                         const char *format, ...) PRINTF_LIKE(4, 5);

/* Each adds its part of the module to the table on top of the stack. */
void open_types(lua_State *L);
void open_arrays(lua_State *L);
void open_sharing(lua_State *L);
void open_streams(lua_State *L);
void open_events(lua_State *L);
void open_recordings(lua_State *L);
void open_process(lua_State *L);
void open_launches(lua_State *L);
void open_funcs(lua_State *L);
void open_compiled(lua_State *L);
void open_modules(lua_State *L);
void open_info(lua_State *L);
void open_exports(lua_State *L);
void open_built(lua_State *L);
void open_builtins(lua_State *L);

enum { MOST_SETTINGS = 16 };
struct settings {
    int count;
    rille_setting items[MOST_SETTINGS];
    char numbers[MOST_SETTINGS][24];
};

/* Reads a table of options, which keeps their strings. */
void read_settings(lua_State *L, const struct binding *binding, int table,
                   struct settings *settings);

#endif
