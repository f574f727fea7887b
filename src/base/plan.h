/* A launch plan: the plain data in which compiling ends, and all that the runtime knows of a
 * kernel. Machine code comes in variants, which the runtime asks for as launches need them. */
#ifndef RILLE_BASE_PLAN_H
#define RILLE_BASE_PLAN_H

#include <pthread.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/sites.h"
#include "base/summary.h"
#include "rille.h"

enum { DEVICE_KINDS = RILLE_DEVICE_CUDA + 1 };

/* What code is generated for. */
struct target {
    rille_device device;
    char name[12];   /* such as "sm_90", or "host" */
    int capability;  /* 90 */
    int ptx_version; /* 78 is PTX ISA 7.8 */
    /* A kernel itself waits for the one before it, which makes its launch cheaper. From sm_90. */
    bool waits_in_kernel;
};

enum entry_kind { ENTRY_KERNEL, ENTRY_LOOP, ENTRY_REDUCTION, ENTRY_FUNCTION };

/* A variant's key: what its code assumes about a launch, and how hard it was optimised. */
enum {
    VARIANT_FULL = 1,    /* the slower compile, for work that repays it */
    VARIANT_SETTLED = 2, /* the summary holds */
    VARIANT_SMALL = 4,   /* every array and the loop have fewer than 2^30 elements */
    VARIANT_APART = 8,   /* no array that is written overlaps another */
    VARIANT_LARGE = 16,  /* the loop can give each thread of a GPU several iterations */
    VARIANT_WIDE = 32,   /* and its last two counts are long enough for any tile */
    VARIANT_KEYS = 64,
    NO_KEY = 128,               /* it could not be made, and fits no launch */
    GENERAL_KEY = VARIANT_FULL, /* for code that must do for any launch */
};

enum {
    SMALL_BITS = 30,
    SMALL_LIMIT = 1 << SMALL_BITS,
    SLOT_BYTES = 8,               /* every parameter has a slot of this size */
    MOST_SLOTS = RILLE_MAX_SLOTS, /* 4 KB, which every driver takes */
    MOST_BLOCK_THREADS = 1024,
    WARP_SIZE = 32,
    LOOP_BLOCK_THREADS = 256, /* in a block of a loop or reduction on the GPU */
    GROUP_WIDTH = 4,          /* consecutive iterations that a GPU thread may take at once */
    STRIP_WIDTH = 32,         /* and the most that the CPU runs side by side */
    MOST_PARTIALS = 2048,     /* partial results of one reduction */
    RESULT_SLOTS = RILLE_MAX_RESULT / SLOT_BYTES,
    WIDEST_ACCESS = 16, /* in bytes */
};

/* An argument takes the slots that its bytes fill: an array, one for its address and each extent.
 */
struct argument {
    const rille_type *type;
    const char *name;
    int slot;
    bool is_read_by_host, is_launched; /* what a host function does with an array */
    bool is_written, is_loaded;        /* a kernel names the array in a store; in a load */
};

typedef VECTOR(struct argument) argument_list;

/* The slots that the runtime fills in, counted from the end of the arguments. A kernel has the
 * first two, a loop also a count for each index, and a reduction after those the address
 * for its result, or NULL for the mailbox, and then the identity. */
enum { SLOT_WORKSPACE, SLOT_PLAN, SLOT_COUNTS };

/* For its summary and its variants alone, the shape of an explicit kernel's launch follows its last
 * slot. */
struct launch_shape {
    int32_t threads[3], blocks[3], shared_bytes, unused;
};

static inline int64_t divide_up(int64_t amount, int64_t parts)
{
    return (amount + parts - 1) / parts;
}

/* A small GPU loop finds its indices without dividing, which the driver is slow to compile and the
 * GPU to run. The high half of a count's slot is r for the groups along that axis, d, such that
 * n / d is n * r >> (SMALL_BITS + ceil(log2 d)) for every small n. */
static inline uint64_t reciprocal_of(int64_t divisor)
{
    int shift = SMALL_BITS + 63 - __builtin_clzll(2 * (uint64_t)divisor - 1);
    return ((UINT64_C(1) << shift) + (uint64_t)divisor - 1) / (uint64_t)divisor;
}

/* Host memory that a GPU writes to. */
struct mailbox {
    struct fault_record fault;
    rille_datum result[RESULT_SLOTS];
};

/* GPU memory that every launch on a stream is given. */
struct workspace {
    int32_t faulted;         /* claimed by the first thread to fault */
    int32_t finished_blocks; /* of the running reduction */
    struct mailbox *mailbox;
    rille_datum partials[MOST_PARTIALS * RESULT_SLOTS]; /* each has the slots that it fills */
};

/* One share of a launch on the CPU. */
struct task {
    int64_t begin, end; /* iterations or blocks, in row-major order */
    const rille_grid *grid;
    rille_datum *result; /* of a reduction */
    struct fault_record fault;
    const _Atomic int *has_faulted; /* whether any task of the launch has */

    /* Of an explicit kernel; see base/block_abi.h. */
    unsigned char *shared, *frames;
    size_t frame_size;
    struct strand *strand; /* that is running */
    struct races *races;
};

/* On the CPU a variant is a function that runs a task, or as much of it as comes before a fault. A
 * reduction has a second, which combines the partial result at slot `end` into that at `begin`; so
 * does a kernel with strands, and that resumes the one whose frame it is given. */
typedef void task_function(const unsigned char *parameters, struct task *task);

/* How a loop lies on a GPU, if a thread takes several of its iterations. Those are `rows` along the
 * last axis but one, by the variant's width along the last. A warp is `across` threads wide, and
 * `band` warps lie one below another before the next column of them begins. */
struct tiling {
    int32_t rows, across, band; /* zeros if there is no tile */
    int32_t is_packed;          /* a thread's columns are neighbours, and not `across` apart */
};

static inline int rows_in_band(const struct tiling *tiling)
{
    return tiling->band * (WARP_SIZE / tiling->across) * tiling->rows;
}

/* Some bits of a slot, which hot code may have built into it. An explicit kernel's last three are
 * its grid's, and a loop's last are its counts. */
struct foldable {
    enum fold_kind {
        FOLD_INTEGER,
        FOLD_FLOAT,
        FOLD_COUNT, /* which matters to the CPU only if it is a loop's last, and below STRIP_WIDTH
                     */
        FOLD_MULTIPLE, /* for a GPU: the low bits of a row's length, if they are zeros */
        FOLD_ALIGNED   /* likewise of an address */
    } kind;
    int slot;
    uint64_t mask, value;
    bool is_loose; /* it has changed, or may not be folded */
};

struct variant {
    unsigned key;
    int block[3]; /* the only shape of block that it is for, or zeros */
    const struct foldable *folded;
    int folded_count;
    struct variant *next;
    _Atomic bool is_unmade; /* its errand is not over */
    rille_error *failure;   /* of that */

    bool has_lines; /* in its PTX; or for perf */
    char *image;    /* PTX with its final zero, a cubin or a host object, until it is loaded */
    size_t image_size;
    bool waits_in_kernel; /* as its target does */
    task_function *run, *fold;
    void *entry; /* of a host function; see base/host_abi.h */
    void *code;  /* the compiler's handle on the host functions */
    int width;   /* iterations that a GPU thread takes at once, or threads in a strand */
    struct tiling tiling;
    int least_blocks; /* of a tiled loop on a multiprocessor, or 0; the assembler is told this */
    /* Set by the device that loads it. */
    struct device *device;
    void *module, *function;
    int most_threads, loop_threads; /* in a block: at most, and as a loop has them */
};

/* NULL unless the variant has the whole of this slot's number, or these bits of it, built in. */
static inline const struct foldable *folded_in(const struct variant *variant, int slot,
                                               uint64_t mask)
{
    for (int i = 0; i < variant->folded_count; i++) {
        const struct foldable *folded = &variant->folded[i];
        if (folded->slot == slot && (mask ? folded->mask == mask : folded->kind <= FOLD_COUNT))
            return folded;
    }
    return NULL;
}

/* Shared arrays lie one after another. PTX can declare the first 48 KB; the rest go at the start of
 * CUDA's dynamic shared memory, and the kernel's own dynamic bytes after them. */
enum { SHARED_ALIGNMENT = 32, MOST_DECLARED_SHARED = 48 << 10, MOST_SHARED = 227 << 10 };
struct shared_layout {
    size_t size, declared;
    bool is_dynamic;
};

static inline size_t shared_dynamic_start(const struct shared_layout *layout)
{
    return (layout->size + SHARED_ALIGNMENT - 1) / SHARED_ALIGNMENT * SHARED_ALIGNMENT;
}

static inline size_t shared_undeclared_start(const struct shared_layout *layout)
{
    return shared_dynamic_start(&(struct shared_layout){.size = layout->declared});
}

/* The newest thing that a kernel asks of a GPU. */
struct need {
    int capability;
    const char *what;
    const rille_location *where;
};

enum { LIMIT_KINDS = RILLE_MOST_DEPTH + 1 };

/* A host frame with no more scratch than this may be entered before the stack is checked. A
 * function with more is never inlined, so that no frame holds two copies of it. */
enum { SMALL_FRAME = 1 << 10 };

/* A module that the code relies on. A kernel is told in `slot`, unless that is -1, where the
 * module's variables are. */
struct import {
    rille_module *module;
    void (*release)(rille_module *module);
    int slot;
};

/* Host code finds addresses in a table, which is filled in as it loads, so that it can be kept for
 * another process. */
struct link {
    enum { LINK_PLAN, LINK_CAPTURES, LINK_KERNEL, LINK_TYPE, LINK_STRING, LINK_SYMBOL } kind;
    const void *address;
    const char *name; /* of a symbol */
    size_t length;    /* of a string */
};

struct plan {
    _Atomic int references;
    pthread_mutex_t lock;    /* around choosing and making variants */
    pthread_mutex_t ir_lock; /* around any use of the IR; it is taken after the other */
    const rille_embedder *embedder;
    VECTOR(struct import) imports;
    struct arena arena;
    enum entry_kind kind;
    const char *name; /* a valid symbol in PTX */
    const rille_location *where;
    argument_list arguments;
    int argument_slots;
    int rank;        /* of a loop */
    bool wide_index; /* its indices are i64 */
    bool heavy;      /* an iteration has loops of its own */
    int weight;      /* roughly its instructions, if it has none */
    VECTOR(struct site) sites;
    struct summary summary;
    int limits[LIMIT_KINDS]; /* 0 where there is none */
    struct need need;
    bool prints;
    bool is_vouched_for; /* the user says that iterations share no element */
    int output_slot;

    /* Of an explicit kernel. */
    struct shared_layout shared;
    bool has_barriers, has_warp_operations, checks_races;
    bool polls; /* a thread may wait for another by reading memory */
    /* It is another compiler's PTX or cubin. It takes its arguments alone, an array as its address.
     */
    bool is_assembled;
    bool has_addresses; /* of this process, in its code */
    bool is_opaque;     /* it has inline PTX, or makes a pointer of a number */
    /* It was exported, and so has one variant for each device, which does for any launch. */
    const struct stamp *stamp;

    const rille_type *result; /* of a reduction */
    rille_reduction reduction;
    bool commutes; /* the user says so of a RILLE_CUSTOM */

    /* Of a host function. */
    const rille_type *signature;
    rille_datum *captures;     /* its slots, which each call copies as it starts */
    argument_list parameters;  /* as slots, and with what it does to their arrays */
    VECTOR(struct link) links; /* the first two are its plan and its captures */
    size_t scratch_bytes;
    bool calls_out, makes_calls; /* to C or to kernels; of any kind */
    bool recurses;               /* or may: it calls functions of its own */
    int has_faulted;

    /* How the runtime gets more code, and gives it back. `kernel` is NULL once that is freed, which
     * a plan outlives while a launch of it may still fault. */
    bool (*compile)(void *kernel, const struct target *target, struct variant *variant,
                    rille_error **error);
    /* Fails if two iterations of this launch certainly meet in an element. It may be NULL. */
    bool (*look_for_conflict)(void *kernel, const rille_datum *slots, rille_error **error);
    void *_Atomic kernel;
    void (*discard)(struct variant *variant);

    struct variant *variants[DEVICE_KINDS]; /* lists */
    VECTOR(struct foldable) foldables;
    int foldings, block_shapes; /* how many of each have been tried */
    _Atomic bool was_launched;
    bool has_loosened;
    double work; /* iterations and rounds of their loops so far, as far as that decides anything */
    struct errand *errand; /* a variant that is being made in the background */
    bool stays_in_foreground;
    uint64_t last_overlaps; /* see runtime/variants.c */
    int searches[2];
    _Atomic int launches_since_trial; /* see runtime/cpu/cpu.c */
};

/* A loop that depends on data may be long, and is taken to be. But where the full compile takes a
 * good part of a second, a small launch should not wait for it on a guess. A host function has no
 * count of iterations to go by. */
static inline double likely_rounds(const struct plan *plan, const rille_datum *slots)
{
    enum { LONG_BODY = 4000, GUESSED_ROUNDS = 256 };
    double rounds = plan->heavy ? summary_rounds(&plan->summary, (const unsigned char *)slots) : 1;
    bool is_guessed =
        rounds > INT32_MAX && plan->weight > LONG_BODY && plan->kind != ENTRY_FUNCTION;
    return is_guessed ? GUESSED_ROUNDS : rounds;
}

/* Adds a launch to the plan's work, and gives whether that now repays the full compile. */
static inline bool plan_is_hot(struct plan *plan, const rille_datum *slots, double iterations,
                               double overhead, double enough)
{
    if (plan->work < enough)
        plan->work += overhead + iterations * likely_rounds(plan, slots);
    return plan->recurses || plan->work >= enough;
}

/* Frees all but its variants. */
static inline void plan_free(struct plan *plan)
{
    EACH (import, plan->imports)
        import->release(import->module);
    arena_free(&plan->arena);
    free(plan);
}

static inline int slots_filled_by(const rille_type *type)
{
    return (int)((type->size + SLOT_BYTES - 1) / SLOT_BYTES);
}

/* The iterations that a thread takes at once, where there are no tiles. A reduction's groups decide
 * its rounding, so all its variants have the same. */
static inline int gpu_group_width(const struct plan *plan)
{
    return plan->result && !plan->heavy ? GROUP_WIDTH : 1;
}

static inline int count_slot(const struct plan *plan, int axis)
{
    return plan->argument_slots + SLOT_COUNTS + axis;
}

static inline int destination_slot(const struct plan *plan)
{
    return count_slot(plan, plan->rank);
}

static inline int identity_slot(const struct plan *plan)
{
    return destination_slot(plan) + 1;
}

static inline int slot_count(const struct plan *plan)
{
    return plan->result ? identity_slot(plan) + slots_filled_by(plan->result)
                        : count_slot(plan, plan->rank);
}

/* A loop's last count, if it has others and the CPU's variant has that built in; else 0. */
static inline int short_row_of(const struct plan *plan, const struct variant *variant)
{
    const struct foldable *count =
        plan->rank > 1 ? folded_in(variant, count_slot(plan, plan->rank - 1), 0) : NULL;
    return count ? (int)count->value : 0;
}

/* Whether the CPU's variant runs each such row as one piece of straight code. */
static inline bool unrolls_rows(const struct plan *plan, const struct variant *variant)
{
    enum { LONGEST = 8, HEAVIEST = 400 };
    int row = plan->kind == ENTRY_LOOP ? short_row_of(plan, variant) : 0;
    return row == 1 || (row && row <= LONGEST && !plan->heavy && row * plan->weight <= HEAVIEST);
}

#endif
