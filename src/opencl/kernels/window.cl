/* Where a stage with a window reads and writes.
 *
 * A stage on its own covers whole images, and shares its items among the grid. In a chain, each work-group takes one
 * patch of the last stage's output, and each stage covers the patch that the next one needs. */

typedef struct {
    UINDEX row, spot; /* the pixel's number in the tensor, and in the patch */
    INDEX top, left;  /* of its window in the input */
    INDEX source;     /* the offset of that corner */
    INDEX y, x;
    bool inside;
} OWN(place);

/* The place of a pixel that is outside the output has a window that is safe to read. */
INLINE OWN(place) OWN(locate)(UINDEX image, UINDEX down, UINDEX across, bool inside)
{
    OWN(place) at;
    at.spot = down * PATCH_WIDTH + across;
    at.y = down;
    at.x = across;
#if CHAINED
    const uint patch = get_group_id(0);
    image = patch / (PATCHES_Y * PATCHES_X);
    at.y += (INDEX)(patch / PATCHES_X % PATCHES_Y) * PATCH_STEP_Y - PATCH_BEFORE_Y;
    at.x += (INDEX)(patch % PATCHES_X) * PATCH_STEP_X - PATCH_BEFORE_X;
    inside &= ((UINDEX)at.y < OUTPUT_HEIGHT) & ((UINDEX)at.x < OUTPUT_WIDTH);
#endif
    at.inside = inside;
    at.row = (image * OUTPUT_HEIGHT + at.y) * OUTPUT_WIDTH + at.x;
    at.top = inside ? at.y * STRIDE_Y - BEFORE_Y : 0;
    at.left = inside ? at.x * STRIDE_X - BEFORE_X : 0;
    if (INPUT_IS_PATCH)
        at.source = inside ? (INDEX)down * STRIDE_Y * INPUT_ROW + (INDEX)across * STRIDE_X * INPUT_PIXEL : 0;
    else
        at.source = (inside ? (INDEX)image * INPUT_IMAGE : 0) + at.top * INPUT_ROW + at.left * INPUT_PIXEL;
    return at;
}

INLINE OWN(place) OWN(locate_spot)(UINDEX spot, bool inside)
{
    const UINDEX line = spot / PATCH_WIDTH;
    return OWN(locate)(line / PATCH_HEIGHT, line % PATCH_HEIGHT, spot % PATCH_WIDTH, inside);
}

#define IS_IN_INPUT(at, down, across) \
    (((UINDEX)((at).top + (down)*DILATION_Y) < INPUT_HEIGHT) & \
     ((UINDEX)((at).left + (across)*DILATION_X) < INPUT_WIDTH))
#define TAP_OFFSET(at, down, across) \
    ((at).source + (INDEX)(down)*DILATION_Y * INPUT_ROW + (INDEX)(across)*DILATION_X * INPUT_PIXEL)

/* Repeats for each of the ITEMS that fall to this work-item, or to its team of `lanes`. */
#define FOR_ITEMS(item, lanes)                                                             \
    for (UINDEX item = (UINDEX)(CHAINED ? get_local_id(0) : get_global_id(0)) / (lanes); item < ITEMS; \
         item = CHAINED ? item + GROUP_SIZE / (lanes) : ITEMS)
