/* What the parts of jam.h share: jam_survey.c finds what varies and how addresses are made,
 * jam_shape.c chooses the tile, and jam.c builds it. */
#ifndef RILLE_CODEGEN_JAMMING_H
#define RILLE_CODEGEN_JAMMING_H

#include "codegen/flow.h"
#include "codegen/jam.h"

/* What a value differs by, within a tile. */
enum { BY_ROW = 1, BY_COLUMN = 2, BY_DATA = 4 };

struct jammed {
    unsigned varies;
    int number;           /* the indices have the lowest */
    LLVMValueRef *copies; /* for each row and column that it differs by */
};

struct place {
    int row, column;
};

/* An address as `base` plus `constant` plus each term's product, all taken to 64 bits. `scale` may
 * be NULL, and is the same throughout a tile. */
enum { MOST_TERMS = 12 };
struct sum {
    LLVMValueRef base;
    uint64_t constant;
    int count;
    struct sum_term {
        LLVMValueRef value, scale;
        uint64_t factor;
    } terms[2 * MOST_TERMS]; /* sum_at may add one for each */
};

struct jam {
    struct ir *ir;
    struct arena *arena;
    const struct plan *plan;
    struct variant *variant;
    LLVMValueRef body, column_index, row_index; /* the last is NULL if the loop has one index */
    struct flow flow;
    VECTOR(int) order; /* of the blocks that do not just fault, each after its dominators */
    int *depths;       /* how many loops each block is in */
    struct map *values;
    int value_count;
    int rows, columns, step; /* the last is between two columns */
};

#define EACH_JAMMED(instruction, block, jam)                                                       \
    EACH (block, (jam)->order)                                                                     \
        EACH_INSTRUCTION (instruction, (jam)->flow.blocks[*(block)].llvm)

/* Whether the body can be tiled. */
bool jam_survey(struct jam *jam);
struct jammed *jammed_of(struct jam *jam, LLVMValueRef value);
int copies_of(struct jam *jam, LLVMValueRef value);

/* If `is_rough`, an index that is clamped or wrapped counts as the index itself. False if the sum
 * would be too long. */
bool sum_of(struct jam *jam, LLVMValueRef address, bool is_rough, struct sum *sum);
/* The sum for one iteration of the tile, with the first one's indices in it. */
struct sum sum_at(struct jam *jam, const struct sum *sum, struct place place);
/* What the address is known to be a multiple of, up to WIDEST_ACCESS. */
unsigned sum_alignment(const struct jam *jam, const struct sum *sum);

/* Sets the tile's size, and the variant's tiling. False if there is nothing to gain. */
bool jam_choose_shape(struct jam *jam);

#endif
