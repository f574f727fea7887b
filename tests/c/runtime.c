/* A C runtime for the tests of host functions: it has tasks, threads and a table of operations. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#include "rille.h"

#pragma GCC visibility push(default)

struct pair {
    int64_t first, second;
};

int64_t sum_of_eight(int a, int b, int c, int d, int e, struct pair pair, int h)
{
    return a + b + c + d + e + pair.first + pair.second + h;
}

void swap_pair(struct pair *pair)
{
    *pair = (struct pair){pair->second, pair->first};
}

int twice(int value)
{
    return 2 * value;
}

int apply(int (*function)(int), int value)
{
    return function(value) + 1;
}

/* A caller that deals with a fault itself. */
int apply_or(int (*function)(int), int value, int otherwise)
{
    int result = function(value);
    rille_error *fault = rille_take_fault();
    rille_error_free(fault);
    return fault ? otherwise : result;
}

struct task_run {
    int (*task)(int);
    int argument, repeats;
    int result, faults;
    char fault[256];
};

static void *run_task(void *data)
{
    struct task_run *run = data;
    for (int i = 0; i < run->repeats; i++) {
        run->result = run->task(run->argument);
        rille_error *fault = rille_take_fault();
        if (fault)
            snprintf(run->fault, sizeof run->fault, "%s:%d: %s", rille_error_kind_name(fault->kind),
                     fault->where ? fault->where->line : 0, fault->message);
        run->faults += fault != NULL;
        rille_error_free(fault);
    }
    return NULL;
}

void run_on_threads(struct task_run *runs, int count, size_t stack_size)
{
    pthread_t threads[count];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], &attributes, run_task, &runs[i]);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_attr_destroy(&attributes);
}

#pragma GCC visibility pop
