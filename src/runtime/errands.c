#include "runtime/errands.h"

enum { MOST_RUNNING = 4 };

struct errand {
    struct plan *plan;
    struct variant *variant; /* NULL after a failure */
    _Atomic bool is_done;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static _Atomic int running;
/* Of those who wait until none runs. Other threads start none meanwhile, or that might never be. */
static _Atomic int waiting;

bool variant_make(struct plan *plan, struct variant *variant, rille_error **error)
{
    struct device *device = variant->device;
    if (plan->compile(plan->kernel, &device->target, variant, error) &&
        device->operations->load(device, plan, variant, error))
        return true;
    plan->discard(variant);
    return false;
}

/* It goes last, so that one which folds more is still found first. */
void plan_add_variant(struct plan *plan, struct variant *variant)
{
    struct variant **link = &plan->variants[variant->device->target.device];
    while (*link)
        link = &(*link)->next;
    *link = variant;
}

static void hold_errands(void)
{
    waiting++;
    pthread_mutex_lock(&lock);
    while (running)
        pthread_cond_wait(&finished, &lock);
    waiting--;
}

static void allow_errands(void)
{
    pthread_mutex_unlock(&lock);
}

static void allow_errands_in_child(void)
{
    waiting = 0;
    allow_errands();
}

void errands_finish(void)
{
    hold_errands();
    allow_errands();
}

static void finish_at_exit(int status, void *data)
{
    (void)status, (void)data;
    waiting++; /* for good */
    errands_finish();
}

/* A child would have the locks of a compile but not its thread, and the driver shuts down at exit.
 */
static void watch_process(void)
{
    pthread_atfork(hold_errands, allow_errands, allow_errands_in_child);
    on_exit(finish_at_exit, NULL);
}

static void *run_errand(void *data)
{
    struct errand *errand = data;
    if (!variant_make(errand->plan, errand->variant, NULL))
        errand->variant = NULL;
    pthread_mutex_lock(&lock);
    errand->is_done = true;
    running--;
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&lock);
    return NULL;
}

bool errand_can_start(void)
{
    return running < MOST_RUNNING && !waiting;
}

void errand_start(struct plan *plan, struct variant *variant)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_process);
    struct errand *errand = malloc(sizeof *errand);
    if (errand)
        *errand = (struct errand){plan, variant, false};
    pthread_t thread;
    pthread_mutex_lock(&lock);
    if (errand && pthread_create(&thread, NULL, run_errand, errand) == 0) {
        pthread_detach(thread);
        running++;
        plan->errand = errand;
    }
    pthread_mutex_unlock(&lock);
    if (plan->errand)
        return;
    free(errand);
    plan->discard(variant);
    plan->stays_in_foreground = true;
}

void errand_collect(struct plan *plan, bool waits)
{
    struct errand *errand = plan->errand;
    if (!errand || !(waits || errand->is_done))
        return;
    pthread_mutex_lock(&lock);
    while (!errand->is_done)
        pthread_cond_wait(&finished, &lock);
    pthread_mutex_unlock(&lock);
    if (errand->variant)
        plan_add_variant(plan, errand->variant);
    /* The next launch then meets the same error, and can report it. */
    plan->stays_in_foreground |= !errand->variant;
    plan->errand = NULL;
    free(errand);
}
