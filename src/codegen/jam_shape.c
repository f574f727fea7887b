/* A tile grows while that saves loads, or gives a thread enough of them to wait for at once. It
 * stops short of too few threads, too many registers and too much code. */
#include <math.h>

#include "codegen/arguments.h"
#include "codegen/jamming.h"

enum {
    TALLEST_TILE = 4, /* or twice that, for a body with loops */
    ROUNDS_IN_LOOP = 16,
    ENOUGH_LOADS = 8,  /* for a thread to have in flight */
    MOST_LOADS = 96,   /* outside loops, all of which it may hold at once */
    MOST_CARRIED = 96, /* registers that are kept through a loop */
    MOST_INSTRUCTIONS = 2400,
    FEWEST_THREADS = 1 << 17,
    UNKNOWN_ITERATIONS = 1 << 21,
    WARPS_IN_BLOCK = LOOP_BLOCK_THREADS / WARP_SIZE,
};

/* The share of its loads that a tile must do without, to be worth making twice as wide or as tall.
 */
static const double saving_across = 0.12, saving_down = 0.25;

/* A made-up number for the value, far from that of any other. */
static uint64_t stand_in(struct jam *jam, LLVMValueRef value, struct place place)
{
    if (!value)
        return 1;
    const struct jammed *known = jammed_of(jam, value);
    unsigned varies = LLVMIsAArgument(value) ? 0 : known->varies;
    uint64_t number = (uint64_t)known->number << 16 |
                      (uint64_t)(varies & BY_ROW ? place.row : 0) << 8 |
                      (uint64_t)(varies & BY_COLUMN ? place.column : 0);
    number = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (number ^ number >> 29) | 1;
}

static uint64_t address_at(struct jam *jam, const struct sum *sum, struct place place)
{
    struct sum moved = sum_at(jam, sum, place);
    uint64_t address = stand_in(jam, moved.base, place) + moved.constant;
    for (const struct sum_term *term = moved.terms; term < moved.terms + moved.count; term++)
        address +=
            term->factor * stand_in(jam, term->value, place) * stand_in(jam, term->scale, place);
    return address;
}

static uint64_t stride_to(struct jam *jam, const struct sum *sum, struct place next)
{
    return address_at(jam, sum, next) - address_at(jam, sum, (struct place){0, 0});
}

struct burden {
    double loads; /* for each iteration, in loops too */
    int straight_loads, carried, instructions;
};

static bool is_carried(struct jam *jam, LLVMValueRef value, int block)
{
    EACH_USE (use, value)
        if (jam->depths[flow_number(&jam->flow, LLVMGetInstructionParent(LLVMGetUser(use)))] >
            jam->depths[block])
            return true;
    return LLVMIsAPHINode(value) && jam->depths[block];
}

static struct burden weigh_tile(struct jam *jam, int rows, int columns)
{
    jam->rows = rows;
    jam->columns = columns;
    struct burden burden = {0};
    struct map *loaded = NULL;
    EACH_JAMMED(instruction, block, jam)
    {
        int copies = copies_of(jam, instruction);
        bool is_index =
            !(jammed_of(jam, instruction)->varies & BY_DATA) && !LLVMIsACallInst(instruction);
        burden.instructions += is_index ? 1 : copies * ir_weight(instruction);
        if (copies > 1 && is_carried(jam, instruction, *block))
            burden.carried += LLVMTypeOf(instruction) == jam->ir->f64 ? 2 * copies : copies;
        struct sum sum;
        if (!LLVMIsALoadInst(instruction) || !sum_of(jam, address_in(instruction), true, &sum))
            continue;
        for (int i = 0; i < rows * columns; i++) {
            uint64_t address = address_at(jam, &sum, (struct place){i / columns, i % columns});
            void **slot = map_slot(jam->arena, &loaded, &address, sizeof address);
            if (*slot)
                continue;
            *slot = instruction;
            burden.loads += pow(ROUNDS_IN_LOOP, jam->depths[*block]) / (rows * columns);
            burden.straight_loads += !jam->depths[*block] && copies > 1;
        }
    }
    return burden;
}

/* How the accesses lie across a tile. */
struct grain {
    bool is_packed;   /* all that run along its rows can be wide, and there are some */
    bool is_crossed;  /* some run down its columns instead */
    uint64_t largest; /* of the elements that do either */
};

static struct grain find_grain(struct jam *jam)
{
    struct grain grain = {0};
    bool has_narrow = false;
    jam->rows = jam->step = 1;
    jam->columns = GROUP_WIDTH;
    EACH_JAMMED(access, block, jam)
    {
        struct sum rough, exact;
        if (!address_in(access) || !sum_of(jam, address_in(access), true, &rough) ||
            !sum_of(jam, address_in(access), false, &exact))
            continue;
        uint64_t size = size_moved_by(access),
                 stride = stride_to(jam, &rough, (struct place){0, 1});
        bool runs_along = stride == size || stride == -size;
        bool runs_down = stride > WIDEST_ACCESS && !runs_along &&
                         stride_to(jam, &rough, (struct place){1, 0}) == size;
        exact.constant = 0;
        bool is_wide =
            stride_to(jam, &exact, (struct place){0, 1}) == stride &&
            sum_alignment(jam, &exact) >=
                (size * GROUP_WIDTH < WIDEST_ACCESS ? size * GROUP_WIDTH : WIDEST_ACCESS);
        grain.is_packed |= runs_along;
        has_narrow |= runs_along && !is_wide;
        grain.is_crossed |= runs_down;
        if ((runs_along || runs_down) && size > grain.largest)
            grain.largest = size;
    }
    grain.is_packed &= !has_narrow;
    return grain;
}

/* `back` counts from the last axis. */
static int64_t count_along(const struct jam *jam, int back, int64_t otherwise)
{
    const struct foldable *count =
        back < jam->plan->rank
            ? folded_in(jam->variant, count_slot(jam->plan, jam->plan->rank - 1 - back), 0)
            : NULL;
    return back >= jam->plan->rank ? 1 : count ? (int64_t)count->value : otherwise;
}

static bool is_bearable(struct jam *jam, int rows, int columns)
{
    int64_t iterations = count_along(jam, 0, 0) * count_along(jam, 1, 0) * count_along(jam, 2, 0);
    int64_t length = count_along(jam, 0, LOOP_BLOCK_THREADS);
    if ((iterations ? iterations : UNKNOWN_ITERATIONS) / ((int64_t)rows * columns) <
            FEWEST_THREADS / (jam->plan->heavy ? 2 : 1) ||
        count_along(jam, 1, WARP_SIZE) < (rows > 1 ? 4 * rows : 1) ||
        (length < WARP_SIZE && length % columns))
        return false;
    struct burden burden = weigh_tile(jam, rows, columns);
    return burden.straight_loads <= MOST_LOADS && burden.carried <= MOST_CARRIED &&
           burden.instructions <= MOST_INSTRUCTIONS;
}

static bool saves_loads(struct jam *jam, struct place from, struct place to)
{
    double before = weigh_tile(jam, from.row, from.column).loads;
    return before > 0 && weigh_tile(jam, to.row, to.column).loads <=
                             (1 - (to.row > from.row ? saving_down : saving_across)) * before;
}

static bool body_has_loops(const struct jam *jam)
{
    EACH (block, jam->order)
        if (jam->depths[*block])
            return true;
    return false;
}

static int choose_columns(struct jam *jam, struct grain grain)
{
    bool has_loops = body_has_loops(jam);
    int columns = 1;
    for (int most = grain.largest > sizeof(float) && !has_loops ? 2 : GROUP_WIDTH; columns < most;
         columns *= 2) {
        bool gains = saves_loads(jam, (struct place){1, columns}, (struct place){1, 2 * columns}) ||
                     (!has_loops && (grain.is_packed ||
                                     weigh_tile(jam, 1, columns).straight_loads < ENOUGH_LOADS));
        if (!gains || !is_bearable(jam, 1, 2 * columns))
            break;
    }
    return columns;
}

static int choose_rows(struct jam *jam, struct grain grain, int columns)
{
    int rows = 1;
    while (rows < TALLEST_TILE << body_has_loops(jam) && is_bearable(jam, 2 * rows, columns) &&
           ((grain.is_crossed && (uint64_t)rows * grain.largest < WIDEST_ACCESS) ||
            saves_loads(jam, (struct place){rows, columns}, (struct place){2 * rows, columns})))
        rows *= 2;
    return rows;
}

static struct tiling lay_out(const struct jam *jam, struct grain grain, int rows, int columns)
{
    struct tiling tiling = {rows, grain.is_crossed ? WARP_SIZE / 2 : WARP_SIZE,
                            rows > 1 ? WARPS_IN_BLOCK : 1, grain.is_packed && columns > 1};
    /* A fifth of the threads at most are past the end of a row. */
    int64_t length = divide_up(count_along(jam, 0, INT32_MAX), columns);
    while (4 * (divide_up(length, tiling.across) * tiling.across - length) > length)
        tiling.across /= 2;
    while (tiling.band > 1 && rows_in_band(&tiling) > count_along(jam, 1, (int64_t)2 * WARP_SIZE))
        tiling.band /= 2;
    return tiling;
}

/* Left alone, the assembler saves registers by loading each value just before its use. Told that
 * few blocks will do, it spends them on loading ahead. */
static int choose_least_blocks(struct jam *jam, int rows, int columns)
{
    enum { MANY_LOADS = 32, LIGHT_CARRY = 64 };
    struct burden burden = weigh_tile(jam, rows, columns);
    if (body_has_loops(jam))
        return rows > 1 && burden.carried <= LIGHT_CARRY ? 2 : 0;
    return jam->plan->heavy && burden.straight_loads >= MANY_LOADS ? 3 : 0;
}

bool jam_choose_shape(struct jam *jam)
{
    if (jam->plan->result) {
        jam->step = 1;
        return !jam->plan->heavy &&
               weigh_tile(jam, 1, GROUP_WIDTH).instructions <= MOST_INSTRUCTIONS;
    }
    if (!(jam->variant->key & VARIANT_SMALL) ||
        !(jam->variant->key & VARIANT_WIDE || (count_along(jam, 0, 0) && count_along(jam, 1, 0))))
        return false;
    struct grain grain = find_grain(jam);
    jam->step = grain.is_packed ? 1 : WARP_SIZE;
    int columns = choose_columns(jam, grain), rows = choose_rows(jam, grain, columns);
    struct tiling tiling = lay_out(jam, grain, rows, columns);
    if (rows * columns == 1)
        return false;
    jam->variant->least_blocks = choose_least_blocks(jam, rows, columns);
    jam->rows = rows;
    jam->variant->width = jam->columns = columns;
    jam->variant->tiling = tiling;
    jam->step = tiling.is_packed ? 1 : tiling.across;
    return true;
}
