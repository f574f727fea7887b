#include "config/stamp.h"

#include "base/error.h"

/* What an exported object asks of the library as it is linked. */
const char RILLE_ABI_SYMBOL = RILLE_ABI;

struct stamp stamp_of(const struct runtime_flag *runtime, const struct options *options)
{
    char reason[REASON_SIZE];
    return (struct stamp){RILLE_ABI, options->values[OPTION_MEMORY],
                          gate_allows_code(runtime, reason)};
}

bool stamp_fits(const struct stamp *stamp, const char *name, const struct runtime_flag *runtime,
                const struct options *options, rille_error **error)
{
    char reason[REASON_SIZE];
    bool has_cuda = gate_allows_code(runtime, reason);
    if (stamp->abi != RILLE_ABI)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "%s was compiled for ABI %d, but this rille has ABI %d; export it again with "
                    "this rille",
                    name, stamp->abi, RILLE_ABI);
    if (stamp->has_cuda && !has_cuda)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "%s was compiled for a runtime with CUDA, but %s; export it again for a "
                    "runtime without",
                    name, reason);
    if (!stamp->has_cuda && has_cuda)
        return fail(error, RILLE_ERROR_MISMATCH,
                    "%s was compiled for a runtime without CUDA, but the runtime '%s' has it; "
                    "export it again for a runtime with CUDA",
                    name, runtime->name);
    if (stamp->memory == options->values[OPTION_MEMORY])
        return true;
    const char *own = stamp->memory == MEMORY_UNIFIED ? "unified" : "device";
    return fail(error, RILLE_ERROR_MISMATCH,
                "%s was compiled for memory = \"%s\", but the program has memory = \"%s\"; "
                "configure \"%s\", or export it again",
                name, own, option_value(options, OPTION_MEMORY), own);
}
