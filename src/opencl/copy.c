/* The copy primitive: finding the block that lets both sides move in wide pieces. See kernels/copy.cl. */
#include "opencl/writer.h"

enum { OUTPUT, INPUT, SIDES };

/* A block lives in registers. */
enum { LARGEST_BLOCK = 128 };

/* The copy as a nest of loops over bytes, in the output's order. */
typedef struct nest {
    int32_t rank;
    int64_t size[TG_MAX_RANK + 1];
    int64_t stride[SIDES][TG_MAX_RANK + 1], offset[SIDES];
} nest;

typedef struct block {
    int64_t size[TG_MAX_RANK + 1];           /* each divides the nest's */
    int64_t bytes, run[SIDES], piece[SIDES]; /* a run has no gaps, and is made of pieces */
} block;

static nest nest_of(const tg_step *step)
{
    tg_view views[SIDES] = {step->operands[1], step->operands[0]};
    tg_views_simplify(views, SIDES, 0);
    const int32_t rank = views->info.rank;
    const bool dense = tg_view_has_unit_stride(&views[OUTPUT]) && tg_view_has_unit_stride(&views[INPUT]);
    nest n = {.rank = rank + !dense};
    for (int side = 0; side < SIDES; side++) {
        for (int32_t axis = 0; axis < rank; axis++) {
            n.size[axis] = views->info.shape[axis];
            n.stride[side][axis] = tg_cl_byte_stride(&views[side], axis);
        }
        n.stride[side][n.rank - 1] = 1;
        n.offset[side] = views[side].offset;
    }
    n.size[n.rank - 1] = (dense ? n.size[rank - 1] : 1) * tg_cl_element_size(views);
    return n;
}

/* Lists a side's axes that follow on in memory without a gap, from the innermost, and returns their number. */
static int32_t list_adjoining(const nest *n, int side, int32_t *axes)
{
    int32_t count = 1;
    axes[0] = n->rank - 1;
    int64_t run = n->size[n->rank - 1];
    for (int32_t axis = n->rank - 2; axis >= 0; axis--) {
        if (n->size[axis] > 1 && n->stride[side][axis] == run) {
            axes[count++] = axis;
            run *= n->size[axis];
            axis = n->rank - 1;
        }
    }
    return count;
}

/* Grows a block until its runs on one side are whole pieces, if the sizes allow that. */
static void grow(const nest *n, int side, int64_t piece, block *b)
{
    int32_t axes[TG_MAX_RANK + 1];
    const int32_t count = list_adjoining(n, side, axes);
    int64_t run = 1;
    for (int32_t i = 0; i < count && run % piece != 0; run *= b->size[axes[i++]]) {
        const int64_t size = n->size[axes[i]];
        int64_t *own = &b->size[axes[i]];
        const int64_t wanted = *own * (piece / tg_min(tg_cl_common_piece(run * *own, 0), piece));
        *own = size % wanted == 0 ? wanted : size;
    }
}

static void measure(const nest *n, int side, block *b)
{
    int32_t axes[TG_MAX_RANK + 1];
    const int32_t count = list_adjoining(n, side, axes);
    bool in_run[TG_MAX_RANK + 1] = {0};
    int64_t run = 1;
    for (int32_t i = 0; i < count && (i == 0 || b->size[axes[i - 1]] == n->size[axes[i - 1]]); i++) {
        in_run[axes[i]] = true;
        run *= b->size[axes[i]];
    }
    int64_t piece = tg_cl_common_piece(run, n->offset[side]);
    for (int32_t axis = 0; axis < n->rank; axis++)
        if (!in_run[axis])
            piece = tg_cl_common_piece(piece, n->stride[side][axis]);
    b->run[side] = run;
    b->piece[side] = piece;
}

/* Accesses for each byte. A store costs more than a load, which the cache serves. */
static double cost_of(const block *b)
{
    return 2.0 / (double)b->piece[OUTPUT] + 1.0 / (double)b->piece[INPUT] + 1e-4 * (double)b->bytes;
}

static block choose_block(const nest *n)
{
    block best = {0};
    for (int64_t written = 1; written <= TG_CL_WIDEST_PIECE; written *= 2) {
        for (int64_t read = 1; read <= TG_CL_WIDEST_PIECE; read *= 2) {
            block b = {.bytes = 1};
            for (int32_t axis = 0; axis < n->rank; axis++)
                b.size[axis] = 1;
            grow(n, OUTPUT, written, &b);
            grow(n, INPUT, read, &b);
            for (int32_t axis = 0; axis < n->rank; axis++)
                b.bytes *= b.size[axis];
            for (int side = 0; side < SIDES; side++)
                measure(n, side, &b);
            if (b.bytes <= LARGEST_BLOCK && (!best.bytes || cost_of(&b) < cost_of(&best)))
                best = b;
        }
    }
    return best;
}

/* The order of a block's axes in the registers of one side: the adjoining ones come last. */
static void order_axes(const nest *n, int side, int32_t *order)
{
    int32_t axes[TG_MAX_RANK + 1], others = 0;
    const int32_t count = list_adjoining(n, side, axes);
    for (int32_t axis = 0; axis < n->rank; axis++) {
        int32_t i = 0;
        while (i < count && axes[i] != axis)
            i++;
        order[i < count ? n->rank - 1 - i : others++] = axis;
    }
}

/* Defines NAME(i) for a loop nest. Without its axes of size 1, any nest here has at most TG_MAX_RANK. */
static void define_nest(tg_cl_compiler *compiler, const char *name, const nest *n, const int32_t *order,
                        const int64_t *sizes, const int64_t *strides)
{
    tg_view view = {.info.type = TG_U8};
    for (int32_t i = 0; i < n->rank; i++) {
        if (sizes[order[i]] > 1) {
            view.info.shape[view.info.rank] = sizes[order[i]];
            view.stride[view.info.rank++] = strides[order[i]];
        }
    }
    tg_cl_define_offset(compiler, name, &view, view.info.rank);
}

static void end_kernel(tg_cl_compiler *compiler, const char *source, const block *b, int64_t items)
{
    /* An odd number of pieces spreads the blocks over the banks of local memory. */
    const int64_t piece = b->piece[OUTPUT], pitch = (b->bytes / piece | 1) * piece;
    const int32_t group_size = (int32_t)tg_min(compiler->device->group_limit, 128);
    const bool exchanges = b->run[OUTPUT] > piece && group_size * pitch <= compiler->device->local_bytes;
    TG_CL_DEFINE(compiler, {"BLOCK_BYTES", b->bytes}, {"INPUT_PIECE", b->piece[INPUT]}, {"OUTPUT_PIECE", piece},
                 {"PITCH", exchanges ? pitch : 0}, {"ITEMS", items});
    tg_cl_add(&compiler->kernel.body, tg_cl_exchange_source);
    tg_cl_end_stage(compiler, source);
    if (exchanges) {
        compiler->kernel.group_size = group_size;
        compiler->kernel.local_bytes = group_size * pitch;
    }
    tg_cl_end_kernel(compiler, items);
}

void tg_cl_plan_copy(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    static const char *const names[SIDES][2] = {{"OUTPUT_AT(i)", "OUTPUT_WITHIN(i)"},
                                                {"INPUT_AT(i)", "INPUT_WITHIN(i)"}};
    static const int32_t in_order[] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    const nest n = nest_of(stage->step);
    const block b = choose_block(&n);
    int32_t orders[SIDES][TG_MAX_RANK + 1];
    int64_t blocks[TG_MAX_RANK + 1], steps[TG_MAX_RANK + 1], held[TG_MAX_RANK + 1], items = 1;
    for (int32_t axis = 0; axis < n.rank; axis++)
        items *= blocks[axis] = n.size[axis] / b.size[axis];

    tg_cl_add_launch(compiler, stage, 1);
    tg_cl_define(compiler, "INPUT", "p%d", (int)tg_cl_add_view(compiler, &stage->step->operands[0], false));
    tg_cl_define(compiler, "OUTPUT", "p%d", (int)tg_cl_add_view(compiler, &stage->step->operands[1], true));
    for (int side = 0; side < SIDES; side++) {
        order_axes(&n, side, orders[side]);
        for (int32_t axis = 0; axis < n.rank; axis++)
            steps[axis] = n.stride[side][axis] * b.size[axis];
        define_nest(compiler, names[side][0], &n, in_order, blocks, steps);
        define_nest(compiler, names[side][1], &n, orders[side], b.size, n.stride[side]);
    }
    int64_t inner = 1;
    for (int32_t i = n.rank - 1; i >= 0; inner *= b.size[orders[INPUT][i--]])
        held[orders[INPUT][i]] = inner;
    define_nest(compiler, "SOURCE_OF(i)", &n, orders[OUTPUT], b.size, held);
    TG_CL_DEFINE(compiler, {"CELL", tg_cl_common_piece(b.size[n.rank - 1], 4)});
    end_kernel(compiler, tg_cl_copy_source, &b, items);
}

/* Whether a copy takes dense rows, and puts them where the last one's end. */
static bool continues(const nest *n, const nest *first, int64_t start)
{
    return n->rank == 2 && n->size[0] == first->size[0] && n->stride[INPUT][0] == n->size[1] &&
           n->stride[OUTPUT][0] == first->stride[OUTPUT][0] && n->offset[OUTPUT] == first->offset[OUTPUT] + start;
}

static void write_join(tg_cl_compiler *compiler, const tg_cl_stage *stages, const nest *nests, int32_t count)
{
    const int64_t row_bytes = nests->stride[OUTPUT][0];
    int64_t cell = TG_CL_WIDEST_PIECE, piece = tg_cl_common_piece(nests->offset[OUTPUT], 0), start = 0;
    tg_cl_text inputs = {.region = compiler->scratch}, starts = inputs;
    for (int32_t i = 0; i < count; start += nests[i++].size[1]) {
        cell = tg_cl_common_piece(cell, nests[i].size[1]);
        piece = tg_cl_common_piece(piece, nests[i].offset[INPUT]);
        tg_cl_print(&inputs, "p%d, ", (int)tg_cl_add_view(compiler, stages[i].step->operands, false));
        tg_cl_print(&starts, "%d, ", (int)start);
    }
    int64_t rows = tg_cl_common_piece(tg_max(piece / cell, 1), nests->size[0]);
    while (rows * row_bytes > LARGEST_BLOCK)
        rows /= 2;
    tg_cl_define_text(compiler, "INPUTS", &inputs, "");
    tg_cl_define_text(compiler, "STARTS", &starts, "ROW_BYTES");
    tg_cl_define(compiler, "OUTPUT", "p%d", (int)tg_cl_add_view(compiler, tg_step_output(stages->step), true));
    TG_CL_DEFINE(compiler, {"INPUT_COUNT", count}, {"ROW_BYTES", row_bytes}, {"BLOCK_ROWS", rows},
                 {"CELL", tg_min(cell, 4)});
    const int64_t bytes = rows * row_bytes;
    piece = tg_min(piece, rows * cell);
    tg_cl_define(compiler, "OUTPUT_AT(i)", "(i) * BLOCK_BYTES");
    tg_cl_define(compiler, "OUTPUT_WITHIN(i)", "(i)");
    end_kernel(compiler, tg_cl_join_source, &(block){.bytes = bytes, .run = {bytes}, .piece = {piece, piece}},
               nests->size[0] / rows);
}

int32_t tg_cl_plan_join(tg_cl_compiler *compiler, const tg_cl_stage *stages, size_t count)
{
    enum { MOST_INPUTS = 8 };
    const int32_t output = tg_cl_stage_output(stages)->buffer;
    nest nests[MOST_INPUTS];
    int64_t filled = 0;
    for (int32_t i = 0; i < MOST_INPUTS && (size_t)i < count; i++) {
        const tg_step *step = stages[i].step;
        if (step->primitive != TG_PRIM_COPY || tg_step_output(step)->buffer != output ||
            step->operands->buffer == output)
            return 0;
        nests[i] = nest_of(step);
        if (!continues(&nests[i], nests, filled) || nests->stride[OUTPUT][0] >= LARGEST_BLOCK)
            return 0;
        filled += nests[i].size[1];
        if (filled == nests->stride[OUTPUT][0]) {
            tg_cl_add_launch(compiler, stages, i + 1);
            write_join(compiler, stages, nests, i + 1);
            return i + 1;
        }
    }
    return 0;
}
