#include "codegen/conflicts.h"

#include <inttypes.h>
#include <llvm-c/DebugInfo.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/types.h"
#include "codegen/arguments.h"
#include "codegen/debug.h"
#include "codegen/rehearsal.h"

enum { MOST_GUESSES = 8, MOST_TOUCHES = 256 };

struct search {
    struct stage stage;
    struct arena *arena;
    const rille_datum *counts;
    int guesses;
    bool has_found;
    rille_error **error;
};

static const rille_location *location_of(struct search *s, LLVMMetadataRef node)
{
    if (!node)
        return NULL;
    struct debug_place place = debug_place_of(s->stage.ir.context, node);
    place.where.caller = location_of(s, place.caller);
    place.where.function = place.caller ? place.where.function : NULL;
    return arena_copy(s->arena, &place.where, sizeof place.where);
}

static const char *show_iteration(struct search *s, const struct rehearsal *iteration)
{
    const char *text = "";
    for (int axis = 0; axis < s->stage.plan->rank; axis++)
        text = arena_format(s->arena, "%s%s%" PRId64, text, axis ? ", " : "",
                            iteration->indices[axis]);
    return s->stage.plan->rank > 1 ? arena_format(s->arena, "(%s)", text) : text;
}

static const struct argument *array_of(const struct search *s, const struct touch *touch)
{
    return array_behind(s->stage.plan, address_in(touch->instruction));
}

static void refuse(struct search *s, const struct rehearsal *writer, const struct touch *store,
                   const struct rehearsal *reader, const struct touch *load)
{
    const rille_location *written = location_of(s, LLVMInstructionGetDebugLoc(store->instruction)),
                         *read = location_of(s, LLVMInstructionGetDebugLoc(load->instruction));
    const char *how = array_of(s, load) == array_of(s, store)
                          ? ""
                          : arena_format(s->arena, " as '%s'", array_of(s, load)->name);
    if (read)
        how = arena_format(s->arena, "%s on line %d", how, read->line);
    if (read && written && strcmp(read->file, written->file) != 0)
        how = arena_format(s->arena, "%s of %s", how, read->file);
    s->has_found = true;
    fail_at(s->error, RILLE_ERROR_REFUSED, written,
            "iteration %s writes an element of '%s' that iteration %s reads%s, so the result would "
            "depend on their order; write to a second array and swap the two, or pass "
            "{unique = true} if any order will do",
            show_iteration(s, writer), array_of(s, store)->name, show_iteration(s, reader), how);
}

static void compare(struct search *s, const struct rehearsal *writer,
                    const struct rehearsal *reader)
{
    EACH (store, writer->touches)
        if (LLVMIsAStoreInst(store->instruction))
            EACH (load, reader->touches)
                if (!s->has_found && store->address < load->address + load->size &&
                    load->address < store->address + store->size &&
                    LLVMIsALoadInst(load->instruction))
                    refuse(s, writer, store, reader, load);
}

/* Gives its touches, or none if it is not another iteration of the loop. */
static struct rehearsal try_against(struct search *s, const struct rehearsal *own,
                                    const int64_t *indices)
{
    bool differs = false;
    for (int axis = 0; axis < s->stage.plan->rank; axis++) {
        if (s->has_found || indices[axis] < 0 || indices[axis] >= s->counts[axis].i64)
            return (struct rehearsal){0};
        differs |= indices[axis] != own->indices[axis];
    }
    struct rehearsal other = differs ? rehearse(&s->stage, indices) : (struct rehearsal){0};
    compare(s, own, &other);
    compare(s, &other, own);
    return other;
}

/* 0 if the neighbour does not make this store. */
static int64_t stride_to(const struct rehearsal *neighbour, const struct touch *store)
{
    EACH (touch, neighbour->touches)
        if (touch->instruction == store->instruction)
            return (int64_t)(touch->address - store->address);
    return 0;
}

/* The iteration whose store would be at this address, taking the longest stride first. It keeps
 * its place along the axis `held`, unless that is -1. */
static void solve(const struct search *s, const struct rehearsal *own, const struct touch *store,
                  const struct rehearsal *neighbours, uint64_t address, int held, int64_t *indices)
{
    int rank = s->stage.plan->rank;
    int64_t strides[RILLE_MAX_RANK];
    uint64_t offset = address - store->address;
    for (int axis = 0; axis < rank; axis++) {
        strides[axis] = axis == held ? 0 : stride_to(&neighbours[axis], store);
        indices[axis] = !strides[axis]      ? own->indices[axis]
                        : strides[axis] > 0 ? 0
                                            : s->counts[axis].i64 - 1;
        offset += (uint64_t)strides[axis] * (uint64_t)(own->indices[axis] - indices[axis]);
    }
    for (int round = 0; round < rank; round++) {
        int longest = 0;
        for (int axis = 1; axis < rank; axis++)
            longest = llabs(strides[axis]) > llabs(strides[longest]) ? axis : longest;
        int64_t stride = strides[longest], steps = stride ? (int64_t)offset / llabs(stride) : 0;
        indices[longest] += stride < 0 ? -steps : steps;
        offset -= (uint64_t)(steps * llabs(stride));
        strides[longest] = 0;
    }
}

static bool is_within(const struct search *s, const struct argument *array, uint64_t address)
{
    struct span span = span_of(array->type, &s->stage.slots[array->slot]);
    return address >= span.start && address < span.end;
}

/* For an element that is read and written: a next row may reach it too, as with i * hop + j. */
static void try_next_rows(struct search *s, const struct rehearsal *own, const struct touch *store,
                          const struct rehearsal *neighbours)
{
    for (int axis = 0; axis < s->stage.plan->rank && s->stage.plan->rank > 1; axis++) {
        for (int step = -1; step <= 1; step += 2) {
            int64_t guess[RILLE_MAX_RANK], shift = step * stride_to(&neighbours[axis], store);
            solve(s, own, store, neighbours, store->address - (uint64_t)shift, axis, guess);
            guess[axis] += step;
            try_against(s, own, guess);
        }
    }
}

static void search_around(struct search *s, const int64_t *indices)
{
    struct rehearsal own = rehearse(&s->stage, indices), neighbours[RILLE_MAX_RANK] = {0};
    own.touches.count = own.touches.count < MOST_TOUCHES ? own.touches.count : MOST_TOUCHES;
    for (int axis = 0; axis < s->stage.plan->rank; axis++) {
        int64_t next[RILLE_MAX_RANK];
        memcpy(next, own.indices, sizeof next);
        next[axis]++;
        neighbours[axis] = try_against(s, &own, next);
    }
    s->guesses = 0;
    const struct touch *updated = NULL;
    EACH (store, own.touches) {
        EACH (load, own.touches) {
            if (s->guesses >= MOST_GUESSES || !LLVMIsAStoreInst(store->instruction) ||
                !LLVMIsALoadInst(load->instruction) ||
                !is_within(s, array_of(s, store), load->address))
                continue;
            int64_t guess[RILLE_MAX_RANK];
            if (load->address == store->address) {
                updated = store;
                continue;
            }
            solve(s, &own, store, neighbours, load->address, -1, guess);
            s->guesses += try_against(s, &own, guess).touches.count > 0;
        }
    }
    if (updated)
        try_next_rows(s, &own, updated, neighbours);
}

/* Edges often have rules of their own, and the diagonal of a transposition meets nothing. */
static void search(struct arena *arena, void *data)
{
    struct search *s = data;
    stage_prepare(&s->stage, s->arena = arena);
    int64_t near_start[RILLE_MAX_RANK], middle[RILLE_MAX_RANK];
    for (int axis = 0; axis < s->stage.plan->rank; axis++) {
        int64_t count = s->counts[axis].i64;
        near_start[axis] = count > axis + 2 ? axis + 1 : 0;
        middle[axis] = (count - 1) * (axis + 3) / 7;
    }
    search_around(s, near_start);
    search_around(s, middle);
}

bool conflicts_search(struct module *module, const rille_datum *slots, rille_error **error)
{
    if (module->is_ruined)
        return true;
    struct search s = {.stage = {ir_open(module->ir),
                                 module->plan,
                                 slots,
                                 LLVMGetNamedFunction(module->ir, BODY_NAME),
                                 {0},
                                 NULL},
                       .counts = &slots[count_slot(module->plan, 0)],
                       .error = error};
    bool has_searched = with_arena(search, &s, error);
    ir_close(&s.stage.ir);
    return has_searched && !s.has_found;
}
