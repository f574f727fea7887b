/* A kernel as the builder hands it to codegen: IR for no target in particular, and its plan.
 *
 * The IR is in NVVM's dialect, with additions that stay until an entry point is made: marks on
 * bounds checks, and calls of functions whose names begin with "rille.". */
#ifndef RILLE_CODEGEN_MODULE_H
#define RILLE_CODEGEN_MODULE_H

#include <llvm-c/TargetMachine.h>

#include "base/plan.h"
#include "codegen/handles.h"
#include "codegen/ir.h"

#define BODY_NAME "rille.body"
#define COMBINE_NAME "rille.combine"
/* A function that runs several iterations of the body at once. It may give up before it has done
 * anything, by calling the second, which does not return. */
#define TILE_NAME "rille.tile"
#define RETREAT_NAME "rille.retreat"
#define SLOT_NAME "rille.slot"                 /* i64 (i32 slot) */
#define ADDRESS_SLOT_NAME "rille.slot.address" /* ptr (i32 slot) */
#define ON_GPU_NAME "rille.on_gpu"             /* i1 () */
#define LINKS_NAME "rille.links"               /* [n x ptr]; see struct link */
/* What follows an entry's name in that of its second function, and of its links. */
#define SECOND_SUFFIX ".fold"
#define LINKS_SUFFIX ".links"
enum { ENTRY_SYMBOLS = 3 };
extern const char *const entry_suffixes[ENTRY_SYMBOLS]; /* of itself, and then those two */
#define PURE_ATTRIBUTES "memory nounwind willreturn speculatable"

/* Stands for a host function's SLOT_WORKSPACE until it is known how many arguments come before. */
enum { BINDINGS_SLOT = -1 };

struct module {
    LLVMContextRef context; /* its own, so that kernels can compile side by side */
    LLVMModuleRef ir;
    struct plan *plan;
    char *diagnostic; /* the first error that LLVM has reported */
    bool is_ruined;   /* by a fatal error, so its context cannot even be freed */
    /* To blame for an error of LLVM's, if some of the IR is another compiler's. */
    const rille_location *origin;
};

/* Loads the address at this position among the plan's links. */
LLVMValueRef ir_link(struct ir *ir, int position);

/* The intrinsic that reads a part of the thread geometry. */
enum { GEOMETRY_NAME_SIZE = 48 };
const char *geometry_name(rille_geometry what, int axis, char name[GEOMETRY_NAME_SIZE]);
LLVMValueRef read_geometry(struct ir *ir, rille_geometry what, int axis);
/* Puts in the sizes of the block and the grid, as far as the variant has them folded. */
void fold_geometry(struct ir *ir, const struct plan *plan, const struct variant *variant);

/* An empty module, whose plan has one reference, or NULL if there is no memory. */
struct module *module_new(void);

/* Simplifies the finished and valid IR, and completes the plan from it. */
bool module_prepare(struct module *module, bool has_checks, rille_error **error);

/* Gives what `work` does. If LLVM meets a fatal error in it, that is the error, and what `work` had
 * allocated is lost. */
bool module_run(struct module *module, bool (*work)(void *data), void *data, rille_error **error);

/* Generates code for `ir`, which is in the module's context. */
LLVMMemoryBufferRef module_emit(struct module *module, LLVMModuleRef ir,
                                LLVMTargetMachineRef machine, LLVMCodeGenFileType form,
                                rille_error **error);

#endif
