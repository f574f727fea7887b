/* A launch plan: the plain data in which compiling ends, and all that the runtime knows of a
 * kernel. Machine code comes in variants, which the runtime asks for as launches need them. */
#ifndef RILLE_BASE_PLAN_H
#define RILLE_BASE_PLAN_H

#include "base/arena.h"
#include "base/summary.h"
#include "rille.h"

enum device_kind { DEVICE_CPU, DEVICE_CUDA, DEVICE_KINDS };

/* What code is generated for. */
struct target {
    enum device_kind device;
    char name[12];   /* such as "sm_90", or "host" */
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
    VARIANT_ALIGNED = 8, /* every array starts at 16 bytes, and its rows at 4 elements */
    VARIANT_KEYS = 16,
};

enum {
    SMALL_BITS = 30,
    SMALL_LIMIT = 1 << SMALL_BITS,
    MOST_PARAMETER_BYTES = 4096, /* what every driver takes */
    SLOT_BYTES = 8,              /* every parameter has a slot of this size */
    MOST_SLOTS = MOST_PARAMETER_BYTES / SLOT_BYTES,
    LOOP_BLOCK_THREADS = 256, /* in a block of a loop or reduction on the GPU */
    GROUP_WIDTH = 4,          /* consecutive iterations that a GPU thread may take at once */
    MOST_PARTIALS = 2048,     /* partial results of one reduction */
};

/* An argument takes the slots that its bytes fill: an array, one for its address and each extent.
 */
struct argument {
    const rille_type *type;
    const char *name;
    int slot;
    bool is_read_by_host, is_launched; /* what a host function does with an array */
};

/* The slots that the runtime fills in, counted from the end of the arguments. A kernel has the
 * first two, a loop also a count for each index, and a reduction the identity after those. */
enum { SLOT_WORKSPACE, SLOT_PLAN, SLOT_COUNTS };

/* A small GPU loop finds its indices without dividing, which the driver is slow to compile and the
 * GPU to run. The high half of a count's slot is r for the groups along that axis, d, such that
 * n / d is n * r >> (SMALL_BITS + ceil(log2 d)) for every small n. */
static inline uint64_t reciprocal_of(int64_t divisor)
{
    int shift = SMALL_BITS + 63 - __builtin_clzll(2 * (uint64_t)divisor - 1);
    return ((UINT64_C(1) << shift) + (uint64_t)divisor - 1) / (uint64_t)divisor;
}

enum value_format { SHOW_NOTHING, SHOW_SIGNED, SHOW_UNSIGNED, SHOW_FLOAT };

/* A place where generated code can fault. Its message is the three texts, with the fault's two
 * values between them. */
struct site {
    rille_error_kind kind;
    bool is_call; /* it has no fault of its own, but passes on one from what it called */
    const rille_location *where;
    const char *texts[3];
    enum value_format formats[2];
};

/* What faulting code leaves for the host. Generated code stores it as 64-bit words. */
struct fault_record {
    struct plan *plan; /* NULL while there is no fault */
    int64_t site;
    int64_t values[2];
    int64_t position[6]; /* the iteration, or the thread and then its block */
};

/* Host memory that a GPU writes to. */
struct mailbox {
    struct fault_record fault;
    rille_datum result;
};

/* GPU memory that every launch on a stream is given. */
struct workspace {
    int32_t faulted;         /* claimed by the first thread to fault */
    int32_t finished_blocks; /* of the running reduction */
    struct mailbox *mailbox;
    rille_datum partials[MOST_PARTIALS];
};

/* One share of a launch on the CPU. */
struct task {
    int64_t begin, end; /* iterations or blocks, in row-major order */
    const rille_grid *grid;
    rille_datum *result; /* of a reduction */
    struct fault_record fault;
};

/* On the CPU a variant is a function that runs a task, or returns false with the task's fault
 * filled in. A reduction has a second, which combines `result[end]` into `result[begin]`. */
typedef bool task_function(const unsigned char *parameters, struct task *task);

struct variant {
    unsigned key;
    char *ptx; /* until it is loaded */
    task_function *run, *fold;
    void *entry; /* of a host function; see base/host_abi.h */
    void *code;  /* the compiler's handle on the host functions */
    int width;   /* iterations that a GPU thread takes at once */
    /* Set by the device that loads it. */
    struct device *device;
    void *module, *function;
    int most_threads;
};

/* A host frame with no more scratch than this may be entered before the stack is checked. A
 * function with more is never inlined, so that no frame holds two copies of it. */
enum { SMALL_FRAME = 1 << 10 };

struct plan {
    _Atomic int references;
    struct arena arena;
    enum entry_kind kind;
    const char *name; /* a valid symbol in PTX */
    VECTOR(struct argument) arguments;
    int argument_slots;
    int rank;        /* of a loop */
    bool wide_index; /* its indices are i64 */
    bool heavy;      /* an iteration has loops of its own */
    int weight;      /* roughly its instructions, if it has none */
    VECTOR(struct site) sites;
    struct summary summary;

    const rille_type *result; /* of a reduction */
    rille_reduction reduction;
    rille_datum identity;

    /* Of a host function. */
    const rille_type *signature;
    rille_datum *captures; /* its slots, which each call copies as it starts */
    size_t scratch_bytes;
    bool calls_out, makes_calls; /* to C or to kernels; of any kind */
    bool recurses;               /* or may: it calls functions of its own */
    int has_faulted;

    /* How the runtime gets more code, and gives it back. `compile` is NULL once the kernel is
     * freed, which a plan outlives while a launch of it may still fault. */
    bool (*compile)(void *kernel, const struct target *target, unsigned key,
                    struct variant *variant, rille_error **error);
    void *kernel;
    void (*discard)(struct variant *variant);

    struct variant *variants[DEVICE_KINDS][VARIANT_KEYS];
    double work; /* iterations and rounds of their loops so far, until that reaches the full tier */
    bool in_flight; /* a stream holds a reference */
};

/* Adds a launch to the plan's work, and gives whether that now repays the full compile. */
static inline bool plan_is_hot(struct plan *plan, const rille_datum *slots, double iterations,
                               double overhead, double enough)
{
    if (plan->work < enough)
        plan->work +=
            overhead +
            iterations *
                (plan->heavy ? summary_rounds(&plan->summary, (const unsigned char *)slots) : 1);
    return plan->recurses || plan->work >= enough;
}

static inline int identity_slot(const struct plan *plan)
{
    return plan->argument_slots + SLOT_COUNTS + plan->rank;
}

static inline int slot_count(const struct plan *plan)
{
    return identity_slot(plan) + (plan->kind == ENTRY_REDUCTION);
}

#endif
