/* A runtime, "swarm", that tells rille whether it was itself built with CUDA. Its build system may
 * leave SWARM_USE_CUDA undefined, or define it as nothing, as 0 or as 1. */
#include <rille.h>
#include <stdio.h>

/* This belongs in the runtime's own binary. A header would give the flag of whoever includes it. */
static rille_context *swarm_start(rille_error **error)
{
    return rille_context_new("swarm", RILLE_RUNTIME_FLAG(SWARM_USE_CUDA), error);
}

int main(void)
{
    rille_error *error = NULL;
    rille_context *context = swarm_start(&error);
    rille_stream *stream = context ? rille_default_stream(context, &error) : NULL;
    if (stream)
        printf("%s, because %s\n",
               rille_stream_device(stream) == RILLE_DEVICE_CUDA ? "cuda" : "cpu",
               rille_gate_ask(context).reason);
    else
        printf("%s: %s\n", rille_error_kind_name(error->kind), error->message);
    rille_error_free(error);
    rille_context_free(context);
    return stream ? 0 : 1;
}
