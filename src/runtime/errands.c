#include "runtime/errands.h"

#include "base/cores.h"

/* More threads than this only slow each other down in the driver's assembler. */
enum { MOST_THREADS = 8, MOST_FOR_HOT_CODE = 4 };

struct errand {
    struct errand *_Atomic next;
    struct plan *plan;
    struct variant *variant;
    pthread_t starter;
    bool is_full, is_taken; /* by a thread; it is over once its variant is no longer unmade */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static struct errand *_Atomic queue;
/* Threads are kept, because the CUDA driver never frees what it has for each that has compiled. */
static _Atomic int threads; /* at work, or called to it */
static int idle_threads, unanswered_calls;
static pthread_cond_t called = PTHREAD_COND_INITIALIZER;
static int unfinished_quick;
/* Of those who wait until none runs. Other threads start none meanwhile, or that might never be. */
static _Atomic int waiting;

int thread_allowance(const rille_embedder *embedder)
{
    return embedder->cpu_threads ? embedder->cpu_threads : allowed_cores();
}

static bool compile_and_load(struct plan *plan, struct variant *variant, rille_error **error)
{
    struct device *device = variant->device;
    if (plan->compile(plan->kernel, &device->target, variant, error) &&
        device->operations->load(device, plan, variant, error))
        return true;
    variant->module = NULL;
    variant->key = NO_KEY;
    return false;
}

/* It goes last, so that one which folds more is still found first. */
static void add_variant(struct plan *plan, struct variant *variant)
{
    struct variant **link = &plan->variants[variant->device->target.device];
    while (*link)
        link = &(*link)->next;
    *link = variant;
}

/* Gives what points to it in the queue; for NULL, the queue's end. */
static struct errand *_Atomic *link_to(const struct errand *errand)
{
    struct errand *_Atomic *link = &queue;
    while (*link != errand)
        link = &(*link)->next;
    return link;
}

/* It needs the lock, and lets go of it meanwhile. */
static void run(struct errand *errand)
{
    *link_to(errand) = errand->next;
    errand->is_taken = true;
    pthread_mutex_unlock(&lock);
    compile_and_load(errand->plan, errand->variant, &errand->variant->failure);
    pthread_mutex_lock(&lock);
    errand->variant->is_unmade = false;
    unfinished_quick -= !errand->is_full;
    pthread_cond_broadcast(&finished);
}

static void *serve(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (queue)
            run(queue);
        threads--;
        idle_threads++;
        pthread_cond_broadcast(&finished);
        while (!unanswered_calls)
            pthread_cond_wait(&called, &lock);
        unanswered_calls--;
    }
    return unused;
}

/* It needs the lock. An errand that no thread takes is run by whoever waits for it. */
static void add_thread(void)
{
    pthread_t thread;
    if (!queue || threads == MOST_THREADS ||
        threads >= thread_allowance(&queue->variant->device->embedder))
        return;
    if (idle_threads) {
        idle_threads--;
        unanswered_calls++;
        threads++;
        pthread_cond_signal(&called);
    } else if (pthread_create(&thread, NULL, serve, NULL) == 0) {
        pthread_detach(thread);
        threads++;
    }
}

void errands_hurry(void)
{
    if (!queue || waiting)
        return;
    pthread_mutex_lock(&lock);
    add_thread();
    pthread_mutex_unlock(&lock);
}

bool variant_make(struct plan *plan, struct variant *variant, rille_error **error)
{
    errands_hurry();
    bool is_made = compile_and_load(plan, variant, error);
    if (is_made)
        add_variant(plan, variant);
    else
        plan->discard(variant);
    return is_made;
}

static void hold_errands(void)
{
    waiting++;
    pthread_mutex_lock(&lock);
    while (threads)
        pthread_cond_wait(&finished, &lock);
    waiting--;
}

static void allow_errands(void)
{
    pthread_mutex_unlock(&lock);
}

static void allow_errands_in_child(void)
{
    waiting = idle_threads = 0;
    pthread_cond_init(&called, NULL);
    allow_errands();
}

void errands_finish(bool only_quick)
{
    waiting++;
    pthread_mutex_lock(&lock);
    add_thread();
    while (threads && (unfinished_quick || !only_quick))
        pthread_cond_wait(&finished, &lock);
    pthread_mutex_unlock(&lock);
    waiting--;
}

static void finish_at_exit(int status, void *data)
{
    (void)status, (void)data;
    waiting++; /* for good */
    hold_errands();
    allow_errands();
}

/* A child would have the locks of a compile but not its thread, and the driver shuts down at exit.
 */
static void watch_process(void)
{
    pthread_atfork(hold_errands, allow_errands, allow_errands_in_child);
    on_exit(finish_at_exit, NULL);
}

bool errand_can_start(unsigned key)
{
    return !waiting && (!(key & VARIANT_FULL) || threads < MOST_FOR_HOT_CODE);
}

bool errand_start(struct plan *plan, struct variant *variant)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_process);
    if (!(plan->errand = malloc(sizeof *plan->errand))) {
        plan->discard(variant);
        return false;
    }
    *plan->errand =
        (struct errand){NULL, plan, variant, pthread_self(), variant->key & VARIANT_FULL, false};
    variant->is_unmade = true;
    pthread_mutex_lock(&lock);
    unfinished_quick += !plan->errand->is_full;
    *link_to(NULL) = plan->errand;
    if (plan->errand->is_full || queue->next)
        add_thread();
    pthread_mutex_unlock(&lock);
    return true;
}

void errand_collect(struct plan *plan, bool waits)
{
    struct errand *errand = plan->errand;
    if (!errand || (errand->is_full && !waits && errand->variant->is_unmade))
        return;
    pthread_mutex_lock(&lock);
    /* Only a thread that launches is asked to have the stack for a compile. */
    bool has_stack = pthread_equal(errand->starter, pthread_self());
    if (!errand->is_taken && !has_stack)
        add_thread();
    if (!errand->is_taken && (has_stack || !threads))
        run(errand);
    while (errand->variant->is_unmade)
        pthread_cond_wait(&finished, &lock);
    pthread_mutex_unlock(&lock);
    add_variant(plan, errand->variant);
    /* The next launch then meets the same error, and can report it. */
    plan->stays_in_foreground |= errand->variant->key == NO_KEY;
    plan->errand = NULL;
    free(errand);
}
