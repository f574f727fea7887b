#include "codegen/pipelines.h"

#include <stdio.h>

#include "codegen/flow.h"

/* Beyond this, LLVM takes quadratic time to work out how often a loop goes round. */
enum { MANY_CHECKS = 200 };

static bool has_many_checks(LLVMModuleRef module)
{
    EACH_FUNCTION (function, module) {
        EACH_BLOCK (block, function) {
            int ways_in = 0;
            EACH_USE (use, LLVMBasicBlockAsValue(block))
                if (++ways_in > MANY_CHECKS)
                    return true;
        }
    }
    return false;
}

/* The quick tier does the least that keeps values in registers. The full one has what counts in
 * default<O3>, for half of its time. The vectoriser takes exponential time over a chain of
 * invariants that is still in a loop, hence the second licm. */
bool optimize_for_cpu(LLVMModuleRef module, LLVMTargetMachineRef machine, bool is_full,
                      rille_error **error)
{
    if (!is_full)
        return run_passes(module, machine, "function(sroa,simplifycfg)", error);
    char pipeline[1024];
    snprintf(pipeline, sizeof pipeline,
             "ipsccp,function(sroa,early-cse,simplifycfg,tailcallelim," COMBINE ",jump-threading,"
             "correlated-propagation,constraint-elimination,"
             "loop-mssa(loop-rotate,licm,simple-loop-unswitch),"
             "loop(%sloop-idiom,loop-deletion,loop-unroll-full),sroa,simplifycfg,gvn,dse,"
             "loop-mssa(licm),loop-vectorize,slp-vectorizer,loop-unroll<O3>," COMBINE
             ",simplifycfg),globaldce",
             has_many_checks(module) ? "" : "indvars,");
    return run_passes(module, machine, pipeline, error);
}

bool optimize_for_gpu(LLVMModuleRef module, LLVMTargetMachineRef machine, bool is_full,
                      bool is_foreign, rille_error **error)
{
    /* The driver optimises PTX again, and takes longer the more there is. So this only makes it
     * short. */
    if (!is_full)
        return run_passes(module, machine,
                          "function(sroa,simplifycfg,infer-address-spaces,separate-const-offset-"
                          "from-gep,early-cse,adce)",
                          error);
    /* Alignment is not followed through a cast between address spaces, so those are inferred first.
     * But another compiler may fill a local by copying a constant, and LLVM would then read the
     * constant in its place, as if that were in local memory too. */
    return run_passes(
        module, machine,
        is_foreign ? "default<O2>" : "function(sroa,infer-address-spaces),default<O2>", error);
}
