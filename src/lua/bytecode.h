/* Reads LuaJIT's bytecode dump, version 2, into prototypes. */
#ifndef RILLE_LUA_BYTECODE_H
#define RILLE_LUA_BYTECODE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

enum { DUMP_FLAGS_OFFSET = 4 };
enum {
    DUMP_STRIPPED = 2,
    DUMP_HAS_CDATA = 4,
    DUMP_WIDE_FRAMES = 8,
    DUMP_HAS_BIT_OPERATORS = 16,
};

/* clang-format off */
enum opcode {
    BC_ISLT, BC_ISGE, BC_ISLE, BC_ISGT, BC_ISEQV, BC_ISNEV, BC_ISEQS, BC_ISNES, BC_ISEQN, BC_ISNEN,
    BC_ISEQP, BC_ISNEP, BC_ISTC, BC_ISFC, BC_IST, BC_ISF, BC_ISTYPE, BC_ISNUM,
    BC_MOV, BC_NOT, BC_UNM, BC_LEN,
    BC_ADDVN, BC_SUBVN, BC_MULVN, BC_DIVVN, BC_MODVN,
    BC_ADDNV, BC_SUBNV, BC_MULNV, BC_DIVNV, BC_MODNV,
    BC_ADDVV, BC_SUBVV, BC_MULVV, BC_DIVVV, BC_MODVV, BC_POW, BC_CAT,
    BC_KSTR, BC_KCDATA, BC_KSHORT, BC_KNUM, BC_KPRI, BC_KNIL,
    BC_UGET, BC_USETV, BC_USETS, BC_USETN, BC_USETP, BC_UCLO, BC_FNEW,
    BC_TNEW, BC_TDUP, BC_GGET, BC_GSET, BC_TGETV, BC_TGETS, BC_TGETB, BC_TGETR,
    BC_TSETV, BC_TSETS, BC_TSETB, BC_TSETM, BC_TSETR,
    BC_CALLM, BC_CALL, BC_CALLMT, BC_CALLT, BC_ITERC, BC_ITERN, BC_VARG, BC_ISNEXT,
    BC_RETM, BC_RET, BC_RET0, BC_RET1,
    BC_FORI, BC_JFORI, BC_FORL, BC_IFORL, BC_JFORL, BC_ITERL, BC_IITERL, BC_JITERL,
    BC_LOOP, BC_ILOOP, BC_JLOOP, BC_JMP,
    BC_BNOT, BC_BAND, BC_BOR, BC_BXOR, BC_BSHL, BC_BSHR, BC_BSAR,
};
/* clang-format on */

struct instruction {
    enum opcode op;
    int a, b, c, d;
    int line; /* 0 if stripped */
    /* Where it jumps, or -1. Unlike in LuaJIT, a `for` loop is tested only at its head, a BC_FORI
     * or BC_ITERC that jumps out when it is over. */
    int target;
    bool is_target;
    /* If something jumps back to here, the last instruction of that loop, else -1. Loops nest. */
    int loop_end;
};

struct text {
    const char *bytes; /* with a NUL after them */
    size_t length;
};

enum constant_kind {
    CONSTANT_NIL,
    CONSTANT_FALSE,
    CONSTANT_TRUE,
    CONSTANT_NUMBER,
    CONSTANT_STRING,
    CONSTANT_I64,
    CONSTANT_U64,
    CONSTANT_IMAGINARY,
    CONSTANT_TABLE,
    CONSTANT_FUNCTION,
};

struct constant {
    enum constant_kind kind;
    union {
        double number;
        int64_t bits;
        struct text string;
        const struct prototype *function;
        struct {
            struct constant *keys_and_values;
            int count;
        } table;
    };
};

struct upvalue {
    const char *name; /* NULL if stripped */
    int index;
    bool is_parent_local; /* `index` is a slot of the parent, not one of its upvalues */
    bool is_immutable;
};

struct local {
    const char *name;
    int first, end;
    const struct local *earlier; /* in the same slot */
};

enum { MOST_FRAME_SLOTS = 256 };

struct prototype {
    const char *chunk; /* as LuaJIT names it: "@file", "=name" or the source; NULL if stripped */
    int first_line;
    int parameter_count, frame_size;
    bool is_vararg;
    int call_gap; /* slots between a function and its arguments */
    int count, upvalue_count, object_count;
    struct instruction *code;
    struct upvalue *upvalues;
    struct constant *objects; /* by operand */
    double *numbers;
    const struct local **locals; /* the latest in each slot */
};

/* The outermost prototype, or NULL if this is no dump that can be read. The arena must jump when
 * it runs out of memory. */
const struct prototype *bytecode_read(struct arena *arena, const void *dump, size_t size);

/* The name of the local that is in the slot at `pc`, or NULL. */
const char *local_name(const struct prototype *prototype, int slot, int pc);

/* Whether operand A is the one slot that the instruction assigns. */
bool assigns_a(enum opcode op);

#endif
