/* The functions of rille that exist only inside kernels. */
#include "lua/builtin.h"

static void geometry(struct translation *t, const struct invocation *call)
{
    if (t->request->signature.form != FORM_KERNEL)
        refuse(t, "%s needs an explicit kernel from rille.kernel; a loop has its own index",
               call->builtin->name);
    struct value axis = argument(t, call, 0);
    int letter = axis.kind == VALUE_STRING && axis.string->length == 1 ? axis.string->bytes[0]
                 : is_only(axis, MAY_NIL)                              ? 'x'
                                                                       : 0;
    if (letter < 'x' || letter > 'z')
        refuse_argument(t, call, 0, "\"x\", \"y\" or \"z\"");
    push(t, number_value(floating_node(&t->graph, OP_GEOMETRY, &lua_number, letter - 'x',
                                       call->builtin->detail)));
}

const struct builtin gpu_builtins[] = {
    {"rille.block_dim", geometry, RILLE_BLOCK_DIM}, {"rille.block_id", geometry, RILLE_BLOCK_ID},
    {"rille.global_id", geometry, GLOBAL_ID},       {"rille.grid_dim", geometry, RILLE_GRID_DIM},
    {"rille.thread_id", geometry, RILLE_THREAD_ID}, {0},
};
