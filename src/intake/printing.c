/* CUDA's printf is a call of vprintf, with the format and a struct of the arguments. */
#include <string.h>

#include "intake/foreign.h"

struct printing {
    struct rewriting *r;
    LLVMValueRef arguments;
    size_t offset;
    VECTOR(const char *) texts; /* that were last stored, the latest first */
    VECTOR(rille_piece) pieces;
};

static void find_texts(struct printing *p, LLVMValueRef call)
{
    for (LLVMValueRef store = call;
         (store = LLVMGetPreviousInstruction(store)) && !ir_is_call_of(store, "vprintf");)
        if (LLVMIsAStoreInst(store) &&
            origin_of(LLVMGetOperand(store, 1)) == origin_of(p->arguments) &&
            constant_text(LLVMGetOperand(store, 0)))
            *APPEND(p->r->arena, p->texts) = constant_text(LLVMGetOperand(store, 0));
}

static void add_conversion(struct printing *p, const char *start, int length, const char *modifiers,
                           char letter)
{
    bool is_long = *modifiers && strchr("lzjt", *modifiers);
    struct rewriting *r = p->r;
    const rille_type *type = strchr("sp", letter)         ? rille_pointer_type(NULL, NULL)
                             : strchr("aAeEfFgG", letter) ? TYPE(F64)
                             : strchr("di", letter)       ? (is_long ? TYPE(I64) : TYPE(I32))
                             : is_long                    ? TYPE(U64)
                                                          : TYPE(U32);
    rille_piece *piece = APPEND(r->arena, p->pieces);
    piece->text = arena_format(r->arena, "%.*s%c", length, start, letter == 'p' ? 's' : letter);
    if (!rille_is_conversion(piece->text) || (letter == 's' && !p->texts.count)) {
        reject(r->b,
               "printf in a kernel takes numbers, pointers and constant strings, with widths of at "
               "most two digits, not '%s'",
               piece->text);
        return;
    }
    p->offset = round_up(p->offset, type->size) + type->size;
    if (letter == 's')
        piece->text = arena_format(r->arena, piece->text, p->texts.items[--p->texts.count]);
    else
        piece->value = scalar_value(
            r->b, type,
            ir_load(r->ir, type, ir_offset(r->ir, p->arguments, p->offset - type->size)));
    /* The kinds of integer are in pairs, by width. */
    if (*modifiers == 'h' && is_integer(type))
        piece->value = rille_convert(
            r->b, rille_scalar_type(type->kind - (modifiers[1] == 'h' ? 4 : 2)), piece->value);
}

void replace_printf(struct rewriting *r, LLVMValueRef call)
{
    const char *format =
        LLVMGetNumArgOperands(call) == 2 ? constant_text(LLVMGetOperand(call, 0)) : NULL;
    if (!format || LLVMTypeOf(call) != r->ir->i32 ||
        LLVMTypeOf(LLVMGetOperand(call, 1)) != r->ir->pointer) {
        go_to(r, call);
        reject(r->b, "printf in a kernel needs a constant format");
        return;
    }
    struct printing p = {.r = r, .arguments = LLVMGetOperand(call, 1)};
    find_texts(&p, call);
    LLVMBasicBlockRef rest = open_gap(r, call);
    int count = 0;
    while (*format && !r->b->error) {
        int length = (int)strcspn(format, "%");
        if (length || format[1] == '%' || !format[1]) {
            APPEND(r->arena, p.pieces)->text =
                length ? arena_format(r->arena, "%.*s", length, format) : "%";
            format += length ? length : 1 + !!format[1];
            continue;
        }
        length = 1 + (int)strspn(format + 1, "-+ #.0123456789");
        size_t modifiers = strspn(format + length, "hlzjt");
        char letter = format[(size_t)length + modifiers];
        add_conversion(&p, format, length, format + length, letter ? letter : '?');
        format += (size_t)length + modifiers + 1;
        count++;
    }
    rille_print(r->b, p.pieces.items, p.pieces.count);
    close_gap(r, rest);
    ir_replace(call, ir_i32(r->ir, count));
}
