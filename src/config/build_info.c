#include "commit.h"
#include "rille.h"

const rille_build *rille_build_info(void)
{
    static const rille_build build = {
        .version = RILLE_VERSION,
        .cuda = RILLE_CUDA,
        .llvm = RILLE_LLVM_VERSION,
        .compiler = RILLE_HOST_COMPILER,
        .commit = RILLE_COMMIT,
    };
    return &build;
}
