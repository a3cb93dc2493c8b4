/* Turning steps into launches. Like the builder that it holds, a compiler remembers its first failure and makes later
 * calls harmless. */
#ifndef TG_OPENCL_COMPILER_H
#define TG_OPENCL_COMPILER_H

#include "opencl/plan.h"
#include "opencl/text.h"
#include "prim/builder.h"

/* A chain of three stages, each with an input, weights and a map. */
enum { TG_CL_MOST_OPERANDS = 3 * (TG_MAP_MAX_INPUTS + 3) };

/* The kernel that is being written. kernels/common.cl describes its form. */
typedef struct tg_cl_kernel {
    tg_cl_text body;
    tg_cl_text undo; /* ends the macros of the current stage */
    tg_cl_operand operands[TG_CL_MOST_OPERANDS];
    int32_t operand_count, stage_count;
    int64_t reach;       /* the largest index or offset */
    int64_t local_bytes; /* of `shared` */
    int32_t group_size;  /* if it needs one size, for the sake of barriers; otherwise 0 */
} tg_cl_kernel;

typedef struct tg_cl_compiler {
    tg_builder builder;
    tg_cl_device *device;
    const tg_compile_options *options;
    tg_region *scratch;
    tg_cl_executable *executable;
    tg_step_info *steps;
    size_t launch_capacity, step_capacity, owned_capacity, gather_capacity;

    tg_cl_text source;
    tg_cache kernels;   /* from the text of each to its number, so that repeated layers compile once */
    tg_cache constants; /* the uploads that the executable owns */
    tg_cl_kernel kernel;
} tg_cl_compiler;

/* A step, and perhaps the map that alone reads its result. */
typedef struct tg_cl_stage {
    const tg_step *step;
    const tg_step *map;    /* with its operands in the shape of the step's output; or NULL */
    tg_cl_operand weights; /* packed, for a product or depthwise */
} tg_cl_stage;

static inline const tg_view *tg_cl_stage_output(const tg_cl_stage *stage)
{
    return tg_step_output(stage->map ? stage->map : stage->step);
}

static inline int64_t tg_cl_element_size(const tg_view *view)
{
    return (int64_t)tg_type_size(view->info.type);
}

static inline int64_t tg_cl_byte_stride(const tg_view *view, int32_t axis)
{
    return view->info.shape[axis] > 1 ? view->stride[axis] * tg_cl_element_size(view) : 0;
}

static inline bool tg_cl_failed(const tg_cl_compiler *compiler)
{
    return compiler->builder.status != TG_OK;
}

/* Zeroed scratch memory; NULL, and a failure, when there is none. */
void *tg_cl_scratch(tg_cl_compiler *compiler, size_t count, size_t size);

/* Starts the launch for some stages. Each kernel that is written next becomes one of its variants. Returns NULL after
 * a failure. */
tg_cl_launch *tg_cl_add_launch(tg_cl_compiler *compiler, const tg_cl_stage *stages, int32_t count);

/* fuse.c */

/* The program's steps as stages, whose number goes to `count`. */
tg_cl_stage *tg_cl_make_stages(tg_cl_compiler *compiler, const tg_buffer_use *uses, size_t *count);
/* Whether the last of some stages can share a kernel with those before it, as far as memory goes. */
bool tg_cl_can_follow(const tg_program *program, const tg_buffer_use *uses, const tg_cl_stage *stages, int32_t last);

/* Each of these adds the launches for one stage. */
typedef void tg_cl_planner(tg_cl_compiler *compiler, tg_cl_stage *stage);
tg_cl_planner tg_cl_plan_product, tg_cl_plan_depthwise, tg_cl_plan_pool, tg_cl_plan_map, tg_cl_plan_reduce,
    tg_cl_plan_normalize, tg_cl_plan_copy, tg_cl_plan_gather, tg_cl_plan_resize;

/* Writes the kernel that reduces a stage's first operand, [A, R, B], to the rows of its output. */
void tg_cl_write_reduction(tg_cl_compiler *compiler, const tg_cl_stage *stage, tg_reduce_step reduce);

/* Each of these adds one launch for several of `count` stages if that pays, and returns how many it took; or else 0. */
int32_t tg_cl_plan_join(tg_cl_compiler *compiler, const tg_cl_stage *stages, size_t count);
int32_t tg_cl_plan_chain(tg_cl_compiler *compiler, const tg_buffer_use *uses, tg_cl_stage *stages, size_t count);

#endif
