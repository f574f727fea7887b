/* Follows the paths through a function, in the order of its instructions, so that all paths into a
 * place have arrived before it is evaluated.
 *
 * A loop is a region with arrivals of its own. It is evaluated again until going round teaches
 * nothing new, or is unrolled if a table needs its index. A goto into the middle of a loop just
 * runs a copy of the rest of it, so the graph is always reducible. */
#include "base/map.h"
#include "lua/translation.h"

enum {
    MOST_STEPS = 1 << 21,
    MOST_MEMORY = 1 << 30,
    MOST_UNROLLED = 4096,
    DEEPEST_CALLS = 1000,
    DEEPEST_RECURSION = 100,
    NESTED_CLOSURES = 3,
    SELF_INLINING = 2,
    SMALL_FUNCTION = 40, /* instructions */
    DEEPEST_STATIC_EXPRESSION = 16,
};

struct arrival {
    int pc; /* one past the last instruction, for a return */
    struct state *state;
};

struct region {
    int head, last; /* `head` is -1 for a whole function */
    VECTOR(struct arrival) inside, outside;
    VECTOR(struct state *) round_again;
    struct region *outer;
};

static void run_loop(struct translation *t, int head);

static void arrive(struct translation *t, struct region *region, struct arrival arrival)
{
    if (arrival.pc == region->head)
        *APPEND(&t->arena, region->round_again) = arrival.state;
    else if (arrival.pc > region->head && arrival.pc <= region->last)
        *APPEND(&t->arena, region->inside) = arrival;
    else
        *APPEND(&t->arena, region->outside) = arrival;
}

void jump(struct translation *t, int pc, int dead_from)
{
    if (!t->state)
        return;
    struct frame *frame = t->frame;
    int size = frame->prototype->frame_size;
    /* A function with closures jumps to its returns, with any number of values in hand. */
    enum opcode next = frame->prototype->code[pc].op;
    if ((next == BC_RETM || next == BC_CALLMT) && t->state->results_end > size)
        dead_from = size = t->state->results_end;
    stack_resize(t, frame->base + (dead_from < size ? dead_from : size), dead_value);
    stack_resize(t, frame->base + size, dead_value);
    arrive(t, frame->region, (struct arrival){pc, t->state});
    t->state = NULL;
}

void leave_function(struct translation *t, int first, int end)
{
    struct frame *frame = t->frame;
    close_upvalues(t, 0);
    for (int slot = first; slot < end; slot++)
        *stack_at(t, frame->floor + slot - first) = *stack_at(t, frame->base + slot);
    stack_resize(t, frame->floor + end - first, dead_value);
    if (!frame->caller)
        t->where = location(t);
    arrive(t, frame->region, (struct arrival){frame->prototype->count, t->state});
    t->state = NULL;
}

struct state *branch(struct translation *t, struct node *test, bool outcome)
{
    struct state *state = t->state;
    if (test->op == OP_CONSTANT) {
        t->state = (test->bits != 0) == outcome ? state : NULL;
        return t->state ? NULL : state;
    }
    emit(t, OP_BRANCH, test, NULL, NULL);
    struct block *from = state->block;
    struct state *other = state_copy(t, state);
    block_link(&t->graph, from, !outcome, state->block = block_new(&t->graph, from->function));
    block_link(&t->graph, from, outcome, other->block = block_new(&t->graph, from->function));
    return other;
}

static struct state *merge(struct translation *t, struct state **states, int count)
{
    if (count < 2)
        return count ? states[0] : NULL;
    struct state *merged =
        state_enter(t, states[0], block_new(&t->graph, states[0]->block->function));
    for (int i = 1; i < count; i++)
        state_join(t, merged, states[i]);
    return merged;
}

/* Merges the paths that have arrived at the earliest place, and gives that place. */
static int take_earliest(struct translation *t, struct region *region)
{
    int pc = region->inside.items[0].pc, kept = 0;
    EACH (arrival, region->inside)
        pc = arrival->pc < pc ? arrival->pc : pc;
    VECTOR(struct state *) states = {0};
    EACH (arrival, region->inside) {
        if (arrival->pc == pc)
            *APPEND(&t->arena, states) = arrival->state;
        else
            region->inside.items[kept++] = *arrival;
    }
    region->inside.count = kept;
    t->frame->pc = pc;
    t->state = merge(t, states.items, states.count);
    return pc;
}

static void **recursion_of(struct translation *t, const struct prototype *prototype, int read)
{
    uintptr_t key[] = {(uintptr_t)prototype, (uintptr_t)read, in_host_code(t)};
    return map_slot(&t->arena, &t->recursive, key, sizeof key);
}

/* Tries again with the innermost function that is being inlined into itself left as a function, or
 * returns if there is none. */
static void try_outlining(struct translation *t, const struct frame *innermost)
{
    for (const struct frame *frame = innermost; frame; frame = frame->caller) {
        for (const struct frame *outer = frame->caller; outer; outer = outer->caller) {
            if (outer->prototype != frame->prototype || outer->function != frame->function ||
                *recursion_of(t, frame->prototype, frame->function))
                continue;
            *recursion_of(t, frame->prototype, frame->function) = t;
            t->steps = 0;
            longjmp(t->escape, ESCAPE_RESTART);
        }
    }
}

static void run_path(struct translation *t, int pc)
{
    struct frame *frame = t->frame;
    const struct instruction *code = frame->prototype->code;
    for (frame->pc = pc; t->state;) {
        if (++t->steps > MOST_STEPS || t->arena.total > MOST_MEMORY) {
            try_outlining(t, frame);
            refuse(t,
                   "the kernel has more than %d instructions, or takes more than %d MB to follow, "
                   "once its helpers are inlined and its loops over tables unrolled; split it, or "
                   "keep data in arrays",
                   MOST_STEPS, MOST_MEMORY >> 20);
        }
        run_instruction(t, &code[frame->pc]);
        if (t->state && code[frame->pc + 1].is_target)
            jump(t, frame->pc + 1, MOST_FRAME_SLOTS);
        else if (t->state)
            frame->pc++;
    }
}

/* Runs the current path from the head of the region, and every path that stays inside it. */
static void run_region(struct translation *t, struct region *region)
{
    region->outer = t->frame->region;
    t->frame->region = region;
    if (region->head < 0)
        jump(t, 0, MOST_FRAME_SLOTS);
    else
        run_path(t, region->head);
    while (region->inside.count) {
        int pc = take_earliest(t, region);
        if (t->frame->prototype->code[pc].loop_end >= 0)
            run_loop(t, pc);
        else
            run_path(t, pc);
    }
    t->frame->region = region->outer;
}

static void leave_region(struct translation *t, const struct region *region)
{
    EACH (arrival, region->outside)
        arrive(t, t->frame->region, *arrival);
}

/* It holds `t` for a loop that is to be unrolled, and the loop itself for one that cannot be. */
static void **unrolling_of(struct translation *t, const struct instruction *loop)
{
    uintptr_t key = (uintptr_t)loop;
    return map_slot(&t->arena, &t->unrolled_loops, &key, sizeof key);
}

static void run_unrolled(struct translation *t, int head, int last)
{
    for (int rounds = 0; t->state; rounds++) {
        t->frame->pc = head;
        if (rounds > MOST_UNROLLED)
            refuse(
                t,
                "this loop indexes a Lua table, so it is unrolled, but it goes round more than %d "
                "times; use an array",
                MOST_UNROLLED);
        struct region region = {.head = head, .last = last};
        run_region(t, &region);
        leave_region(t, &region);
        t->state = merge(t, region.round_again.items, region.round_again.count);
    }
}

static void run_rolled(struct translation *t, int head, int last)
{
    const struct instruction *code = t->frame->prototype->code;
    struct function *function = t->state->block->function;
    struct block *header = block_new(&t->graph, function);
    header->loop = &code[head];
    struct state *start = state_enter(t, t->state, header);
    /* Joining would find these too, but at the price of one more try for each level of nesting. */
    for (int pc = head; pc <= last; pc++)
        if (assigns_a(code[pc].op) || code[pc].op == BC_ITERC)
            state_expect_change(t, start, t->frame->base + code[pc].a - (code[pc].op == BC_ITERC));

    for (;;) {
        t->frame->pc = head;
        t->state = state_enter(t, start, block_new(&t->graph, function));
        struct region region = {.head = head, .last = last};
        run_region(t, &region);
        /* One way back makes a loop that later analyses know. */
        struct state *latch = merge(t, region.round_again.items, region.round_again.count);
        if (!latch || !state_join(t, start, latch)) {
            leave_region(t, &region);
            return;
        }
        function->blocks.count = header->number + 1;
        header->predecessors.count = 1;
        header->nodes.count = 0;
        EACH (phi, header->phis)
            (*phi)->inputs.count = 1;
    }
}

static void run_loop(struct translation *t, int head)
{
    const struct instruction *first = &t->frame->prototype->code[head];
    /* The iterators of ipairs and pairs, which are built in, go over tables that are known now. */
    bool is_unrolled = *unrolling_of(t, first) == t ||
                       (first->op == BC_ITERC &&
                        stack_at(t, t->frame->base + first->a - 3)->kind == VALUE_BUILTIN);
    if (first->op == BC_FORI)
        prepare_numeric_loop(t, first, is_unrolled);
    if (is_unrolled)
        run_unrolled(t, head, first->loop_end);
    else
        run_rolled(t, head, first->loop_end);
    t->state = NULL;
}

void give_up_unrolling(struct translation *t, const struct instruction *loop)
{
    *unrolling_of(t, loop) = (void *)loop;
    longjmp(t->escape, ESCAPE_RESTART);
}

void try_unrolling(struct translation *t)
{
    for (const struct frame *frame = t->frame; frame; frame = frame->caller) {
        for (const struct region *region = frame->region; region->head >= 0;
             region = region->outer) {
            const struct instruction *loop = &frame->prototype->code[region->head];
            if (loop->op == BC_FORI && !*unrolling_of(t, loop)) {
                *unrolling_of(t, loop) = t;
                longjmp(t->escape, ESCAPE_RESTART);
            }
        }
    }
}

/* With `commit`, makes what the number depends on structural. Without, only says if that can be. */
static bool evaluate_statically(struct translation *t, struct node *node, int depth, bool commit,
                                double *number)
{
    double operands[2] = {0, 0};
    if (!is_number(node) || depth > DEEPEST_STATIC_EXPRESSION)
        return false;
    if (node->op == OP_CONSTANT || node->op == OP_ARGUMENT) {
        *number =
            node->op == OP_ARGUMENT && commit ? captured_exactly(t, node->index) : node->number;
        return true;
    }
    if (t->wants_size && (node->op == OP_LENGTH || node->op == OP_GEOMETRY))
        return size_at_launch(t, node, commit, number);
    if (node->op == OP_PHI) {
        const struct instruction *loop = node->block->loop;
        if (!loop || loop->op != BC_FORI || *unrolling_of(t, loop) == loop || !input(node, 0) ||
            !evaluate_statically(t, input(node, 0), depth + 1, false, number))
            return false;
        if (!commit)
            return true;
        *unrolling_of(t, loop) = t;
        longjmp(t->escape, ESCAPE_RESTART);
    }
    for (int i = 0; i < node->inputs.count; i++)
        if (i >= COUNT_OF(operands) ||
            !evaluate_statically(t, input(node, i), depth + 1, commit, &operands[i]))
            return false;
    return fold(node->op, operands[0], operands[1], number);
}

bool could_be_static(struct translation *t, struct node *node)
{
    return evaluate_statically(t, node, 0, false, &(double){0});
}

bool static_number(struct translation *t, struct node *node, double *number)
{
    return could_be_static(t, node) && evaluate_statically(t, node, 0, true, number);
}

/* The file as Lua's own messages name it, but never cut short. */
static const char *file_of(struct translation *t, const char *chunk)
{
    enum { SHOWN = 40 };
    if (!chunk || *chunk == LUA_SIGNATURE[0])
        return "?";
    if (*chunk == '@' || *chunk == '=')
        return chunk + 1;
    int length = (int)strcspn(chunk, "\r\n");
    length = length < SHOWN ? length : SHOWN;
    return arena_format(&t->arena, "[string \"%.*s%s\"]", length, chunk,
                        chunk[length] ? "..." : "");
}

static void check_depth(struct translation *t, const struct frame *frame)
{
    int recursion = 0;
    for (const struct frame *caller = frame->caller; caller; caller = caller->caller)
        recursion += caller->prototype == frame->prototype;
    if (recursion % DEEPEST_RECURSION == 1 && recursion > 1)
        try_outlining(t, frame);
    if (frame->depth > DEEPEST_CALLS)
        refuse(t, "helpers nest more than %d deep; use a loop", DEEPEST_CALLS);
}

/* Returns may give different numbers of results. The missing ones are nil. */
static struct state *merge_returns(struct translation *t, const struct region *region)
{
    struct value absent = nil_value;
    absent.may_be_absent = true;
    int size = 0;
    EACH (arrival, region->outside)
        size = arrival->state->stack.count > size ? arrival->state->stack.count : size;
    VECTOR(struct state *) states = {0};
    EACH (arrival, region->outside) {
        *APPEND(&t->arena, states) = t->state = arrival->state;
        stack_resize(t, size, absent);
    }
    return merge(t, states.items, states.count);
}

const struct prototype *prototype_of(struct translation *t, struct value function)
{
    const struct object *closure = as_object(t, function, OBJECT_CLOSURE);
    return closure                           ? closure->prototype
           : function.kind == VALUE_FUNCTION ? captured_prototype(t, function.index)
                                             : NULL;
}

/* Whether this is called as a function, having been found to call itself. A kernel first tries to
 * inline it to its end, since only then can it make tables and closures for its caller. */
static bool is_outlined(struct translation *t, const struct prototype *prototype, int read,
                        bool is_tail)
{
    void **is_recursive = recursion_of(t, prototype, read);
    if (!in_host_code(t))
        return *is_recursive;
    int repeats = 0;
    for (const struct frame *frame = t->frame; frame; frame = frame->caller)
        repeats += frame->prototype == prototype && frame->function == read;
    /* A small one is inlined into itself, which spares the calls that would return at once. */
    if (*is_recursive)
        return is_tail || repeats < 1 || repeats > SELF_INLINING ||
               prototype->count > SMALL_FUNCTION;
    /* Closures of one prototype may nest without recursing, as composed functions do. */
    if (repeats <= (read < 0 ? NESTED_CLOSURES : 0))
        return false;
    *is_recursive = t;
    longjmp(t->escape, ESCAPE_RESTART);
}

void run_function(struct translation *t, int floor, bool is_tail)
{
    struct value function = *stack_at(t, floor);
    const struct prototype *prototype = prototype_of(t, function);
    struct frame *caller = t->frame;
    struct frame frame = {
        .prototype = prototype,
        .file = file_of(t, prototype->chunk),
        .name = stack_at(t, floor)->label.name,
        .floor = floor,
        .argument_count = t->state->stack.count - floor - 1,
        .call_site = caller ? location(t) : NULL,
        .caller = caller,
        .depth = caller ? caller->depth + 1 : 0,
        .function = function.kind == VALUE_FUNCTION ? function.index : -1,
        .is_tail = is_tail,
    };
    check_depth(t, &frame);
    frame.base = floor + 1 + (prototype->is_vararg ? frame.argument_count : 0);
    if (prototype->is_vararg)
        for (int i = 0; i < prototype->parameter_count && i < frame.argument_count; i++)
            push(t, *stack_at(t, floor + 1 + i));
    stack_resize(t, frame.base + prototype->parameter_count, nil_value);

    t->frame = &frame;
    struct region region = {.head = -1, .last = prototype->count - 1};
    run_region(t, &region);
    t->state = merge_returns(t, &region);
    t->frame = caller;
}

void call(struct translation *t, int floor)
{
    struct value function = usable(t, *stack_at(t, floor));
    const struct prototype *prototype = prototype_of(t, function);
    bool is_tail = t->calls_in_tail;
    t->calls_in_tail = false;
    if (prototype) {
        bool outlined = is_outlined(t, prototype,
                                    function.kind == VALUE_FUNCTION ? function.index : -1, is_tail);
        (outlined ? call_outlined : run_function)(t, floor, is_tail);
    } else if (function.kind == VALUE_BUILTIN) {
        call_builtin(t, function.index, floor);
    } else if (function.kind == VALUE_TYPE) {
        call_type(t, function.type, floor);
    } else if (function.kind == VALUE_FUNC) {
        t->calls_in_tail = is_tail;
        call_func(t, floor);
    } else if (function.may & MAY_POINTER || (in_host_code(t) && function.may & MAY_NIL)) {
        call_pointer(t, floor);
    } else {
        struct value method = metamethod(t, function, "__call");
        if (is_only(method, MAY_NIL) || is_table(t, method))
            refuse(t, "%s cannot call %s%s", in_host_code(t) ? "host code" : "a kernel",
                   show(t, function),
                   function.kind != VALUE_FOREIGN ? ""
                   : in_host_code(t)
                       ? "; call it outside, or through rille.extern or rille.callback"
                       : "; call it outside, and use its result");
        push(t, dead_value);
        memmove(stack_at(t, floor + 1), stack_at(t, floor),
                (size_t)(t->state->stack.count - floor - 1) * sizeof function);
        *stack_at(t, floor) = method;
        call(t, floor);
    }
}

struct value call_for_one(struct translation *t, struct value function,
                          const struct value *arguments, int count)
{
    int floor = t->state->stack.count;
    push(t, function);
    for (int i = 0; i < count; i++)
        push(t, arguments[i]);
    call(t, floor);
    if (!t->state)
        return nil_value;
    stack_resize(t, floor + 1, nil_value);
    struct value result = *stack_at(t, floor);
    stack_resize(t, floor, dead_value);
    return result;
}
