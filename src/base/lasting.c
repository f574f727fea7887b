#include "base/lasting.h"

#include "base/error.h"

void *lasting_run(struct lasting *lasting, lasting_work *work, const void *data,
                  rille_error **error)
{
    void *volatile made = NULL;
    jmp_buf out_of_memory;
    pthread_mutex_lock(&lasting->lock);
    lasting->arena.out_of_memory = &out_of_memory;
    if (setjmp(out_of_memory))
        fail_memory(error);
    else
        made = work(&lasting->arena, data, error);
    lasting->arena.out_of_memory = NULL;
    pthread_mutex_unlock(&lasting->lock);
    return made;
}
