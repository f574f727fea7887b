/* Products of 16 by 16 tiles, by a whole warp. A GPU uses its tensor cores, and lays a tile out
 * over the lanes as it likes. On the CPU each lane has half of a row. */
#include <stdio.h>

#include "builder/builder.h"
#include "codegen/collectives.h"

enum {
    SIDE = RILLE_TILE_SIDE,
    PARTS = SIDE * SIDE / WARP_SIZE,
    START_ALIGNMENT = 32,
    ROW_ALIGNMENT = 16
};

struct place {
    const rille_type *element;
    LLVMValueRef address, stride; /* in elements, as an i32 */
    rille_label label;
};

const rille_type *rille_tile_type(void)
{
    static const char *const names[PARTS] = {"v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7"};
    rille_field fields[PARTS];
    for (int i = 0; i < PARTS; i++)
        fields[i] = (rille_field){names[i], TYPE(F32), 0};
    return rille_struct_type(fields, PARTS, NULL);
}

static bool begin(rille_builder *b, const char *call, const rille_value *tile)
{
    if (!in_explicit_kernel(b, call, true))
        return false;
    if (tile && tile->type != rille_tile_type())
        return reject(b, "%s: %s is not a tile", call, tile->type->name);
    LLVMValueRef present = present_lanes(b);
    add_check(b, LLVMBuildICmp(b->ir.at, LLVMIntEQ, present, LLVMConstAllOnes(b->ir.i32), ""),
              (struct site){.kind = RILLE_ERROR_BARRIER,
                            .texts = {"a tile needs all 32 threads of a warp"}},
              NULL);
    return !b->error;
}

static rille_value *corner(rille_builder *b, rille_tile_place at, int offset)
{
    rille_value *indices[] = {at.row, at.column};
    for (int i = 0; i < 2; i++)
        indices[i] = rille_binary(b, RILLE_ADD, rille_convert(b, TYPE(I64), indices[i]),
                                  rille_integer(b, TYPE(I64), offset));
    rille_value *row = rille_index(b, at.matrix, indices[0], at.label);
    return rille_element_address(b, row, indices[1],
                                 (rille_label){at.label.name, at.label.depth + 1});
}

static struct place find(rille_builder *b, const char *call, rille_tile_place at, bool holds_halves)
{
    struct ir *ir = &b->ir;
    if (!can_build(b, call, own(b, at.matrix) && own(b, at.row) && own(b, at.column)))
        return (struct place){0};
    const rille_type *type = at.matrix->type;
    if (type->rank != 2 || (holds_halves ? !is_half(type->element) : type->element != TYPE(F32)))
        reject(b, "%s: it needs a matrix of %s, not %s", call, holds_halves ? "f16 or bf16" : "f32",
               type->name);
    is_plain(b, "a tile", type);
    rille_value *first = corner(b, at, 0);
    if (!corner(b, at, SIDE - 1) || !first)
        return (struct place){0};
    rille_value *place = rille_convert(b, TYPE(U32), first);
    rille_value *leading =
        rille_shuffle(b, RILLE_SHUFFLE_FROM, place, rille_integer(b, TYPE(I32), 0), WARP_SIZE);
    rille_check(b, rille_binary(b, RILLE_EQ, place, leading), RILLE_ERROR_BARRIER,
                "the place of a tile must be the same in every thread of the warp");
    LLVMValueRef stride = at.matrix->parts[2];
    check_multiple(b, LLVMBuildMul(ir->at, stride, ir_i64(ir, (int64_t)type->element->size), ""),
                   ROW_ALIGNMENT, "the length of the matrix's rows");
    check_multiple(b, LLVMBuildPtrToInt(ir->at, first->parts[0], ir->i64, ""), START_ALIGNMENT,
                   "the place of a tile in its matrix");
    add_check(b, LLVMBuildICmp(ir->at, LLVMIntULE, stride, ir_i64(ir, INT32_MAX), ""),
              (struct site){.kind = RILLE_ERROR_BOUNDS,
                            .texts = {"the rows of a tile's matrix must be shorter than 2^31"}},
              NULL);
    return (struct place){type->element, first->parts[0],
                          LLVMBuildTrunc(ir->at, stride, ir->i32, ""), at.label};
}

static LLVMValueRef element_of(rille_builder *b, struct place place, LLVMValueRef row,
                               LLVMValueRef column, enum access_kind kind)
{
    struct ir *ir = &b->ir;
    LLVMValueRef start = LLVMBuildNSWMul(ir->at, LLVMBuildZExt(ir->at, row, ir->i64, ""),
                                         LLVMBuildZExt(ir->at, place.stride, ir->i64, ""), "");
    LLVMValueRef address =
        ir_element(ir, ir_type(ir, place.element), place.address,
                   LLVMBuildNSWAdd(ir->at, start, LLVMBuildZExt(ir->at, column, ir->i64, ""), ""));
    note_access(b, address, place.element->size, kind, place.label);
    return address;
}

static rille_value *read_element(rille_builder *b, struct place place, LLVMValueRef row,
                                 LLVMValueRef column)
{
    LLVMValueRef stored =
        ir_load(&b->ir, place.element, element_of(b, place, row, column, ACCESS_READ));
    return rille_convert(b, TYPE(F32), scalar_value(b, place.element, stored));
}

static LLVMValueRef own_row(struct ir *ir)
{
    return LLVMBuildLShr(ir->at, ir_intrinsic(ir, LANE_NAME, NULL, 0), ir_i32(ir, 1), "");
}

static LLVMValueRef own_column(struct ir *ir, int part)
{
    LLVMValueRef half =
        LLVMBuildAnd(ir->at, ir_intrinsic(ir, LANE_NAME, NULL, 0), ir_i32(ir, 1), "");
    return LLVMBuildAdd(ir->at, LLVMBuildMul(ir->at, half, ir_i32(ir, PARTS), ""), ir_i32(ir, part),
                        "");
}

/* Code for each device, and the tile that they give. */
struct fork {
    rille_block *cpu, *done;
    rille_variable *tile;
};

static struct fork begin_on_gpu(rille_builder *b)
{
    rille_block *gpu = rille_block_new(b);
    struct fork fork = {rille_block_new(b), rille_block_new(b),
                        rille_variable_new(b, made_type(b, rille_tile_type()))};
    rille_branch(b, rille_on_gpu(b), gpu, fork.cpu);
    rille_position(b, gpu);
    return fork;
}

/* `tile` may be NULL. */
static void end_branch(rille_builder *b, struct fork fork, LLVMValueRef tile, rille_block *next)
{
    if (tile)
        rille_set(b, fork.tile, scalar_value(b, rille_tile_type(), tile));
    rille_jump(b, fork.done);
    rille_position(b, next);
}

static unsigned spread(struct ir *ir, LLVMValueRef fragment, LLVMValueRef *values)
{
    unsigned count = LLVMCountStructElementTypes(LLVMTypeOf(fragment));
    for (unsigned i = 0; i < count; i++)
        values[i] = LLVMBuildExtractValue(ir->at, fragment, i, "");
    return count;
}

static LLVMValueRef load_fragment(struct ir *ir, const char *which, struct place place)
{
    char name[64];
    snprintf(name, sizeof name, "llvm.nvvm.wmma.m16n16k16.load.%s.stride.%s", which,
             place.element->name);
    return ir_intrinsic(ir, name, VALUES(place.address, place.stride));
}

rille_value *rille_tile_load(rille_builder *b, rille_tile_place from)
{
    struct ir *ir = &b->ir;
    struct place place =
        begin(b, __func__, NULL) ? find(b, __func__, from, false) : (struct place){0};
    struct fork fork = begin_on_gpu(b);
    if (b->error || !place.address)
        return NULL;
    end_branch(b, fork, load_fragment(ir, "c.row", place), fork.cpu);
    rille_value *parts[PARTS];
    for (int i = 0; i < PARTS; i++)
        parts[i] = read_element(b, place, own_row(ir), own_column(ir, i));
    const rille_value *tile = rille_struct(b, rille_tile_type(), parts);
    end_branch(b, fork, tile ? tile->parts[0] : NULL, fork.done);
    return rille_get(b, fork.tile);
}

void rille_tile_store(rille_builder *b, rille_tile_place to, rille_value *tile)
{
    struct ir *ir = &b->ir;
    struct place place = can_build(b, __func__, own(b, tile)) && begin(b, __func__, tile)
                             ? find(b, __func__, to, false)
                             : (struct place){0};
    struct fork fork = begin_on_gpu(b);
    if (b->error || !place.address)
        return;
    LLVMValueRef operands[PARTS + 2] = {place.address, [PARTS + 1] = place.stride};
    spread(ir, tile->parts[0], operands + 1);
    ir_intrinsic(ir, "llvm.nvvm.wmma.m16n16k16.store.d.row.stride.f32", operands, PARTS + 2);
    end_branch(b, fork, NULL, fork.cpu);
    spread(ir, tile->parts[0], operands);
    for (int i = 0; i < PARTS; i++)
        ir_store(ir, TYPE(F32), element_of(b, place, own_row(ir), own_column(ir, i), ACCESS_WRITE),
                 operands[i]);
    end_branch(b, fork, NULL, fork.done);
}

static LLVMValueRef multiply_on_gpu(rille_builder *b, const rille_value *tile, struct place left,
                                    struct place right, bool transposes)
{
    struct ir *ir = &b->ir;
    bool is_f16 = left.element->kind == RILLE_F16;
    if (!is_f16)
        need_capability(b, 80, "a product of bf16 tiles");
    LLVMValueRef operands[3 * PARTS];
    unsigned count = spread(ir, load_fragment(ir, "a.row", left), operands);
    count += spread(ir, load_fragment(ir, transposes ? "b.col" : "b.row", right), operands + count);
    count += spread(ir, tile->parts[0], operands + count);
    char name[64];
    snprintf(name, sizeof name, "llvm.nvvm.wmma.m16n16k16.mma.row.%s.%s",
             transposes ? "col" : "row", is_f16 ? "f32.f32" : "bf16");
    return ir_intrinsic(ir, name, operands, count);
}

static LLVMValueRef multiply_on_cpu(rille_builder *b, rille_value *tile, struct place left,
                                    struct place right, bool transposes)
{
    struct ir *ir = &b->ir;
    rille_variable *sum = rille_variable_new(b, tile->type);
    rille_set(b, sum, tile);
    struct ir_loop k = ir_loop_begin(ir, ir_i32(ir, 0), ir_i32(ir, SIDE), ir_i32(ir, 1));
    rille_value *so_far = rille_get(b, sum), *factor = read_element(b, left, own_row(ir), k.index),
                *parts[PARTS];
    for (int i = 0; i < PARTS; i++) {
        LLVMValueRef column = own_column(ir, i);
        rille_value *other = transposes ? read_element(b, right, column, k.index)
                                        : read_element(b, right, k.index, column);
        parts[i] = rille_fma(b, factor, other, rille_field_value(b, so_far, i));
    }
    rille_set(b, sum, rille_struct(b, tile->type, parts));
    ir_loop_end(ir, k);
    tile = rille_get(b, sum);
    return tile ? tile->parts[0] : NULL;
}

rille_value *rille_tile_multiply(rille_builder *b, rille_value *tile, rille_tile_place left,
                                 rille_tile_place right, bool transposes_right)
{
    if (!can_build(b, __func__, own(b, tile)) || !begin(b, __func__, tile))
        return NULL;
    struct place x = find(b, __func__, left, true), y = find(b, __func__, right, true);
    if (!x.address || !y.address || x.element != y.element)
        return reject(b, "the two tiles of a product must both be of f16, or both of bf16");
    struct fork fork = begin_on_gpu(b);
    if (b->error)
        return NULL;
    end_branch(b, fork, multiply_on_gpu(b, tile, x, y, transposes_right), fork.cpu);
    end_branch(b, fork, multiply_on_cpu(b, tile, x, y, transposes_right), fork.done);
    return rille_get(b, fork.tile);
}
