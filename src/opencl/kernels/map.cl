/* A map on its own. opencl/finish.c writes all that it does. */

INLINE void OWN(run)(OPERANDS)
{
    const UINDEX item = get_global_id(0), column = item % RUNS * WIDTH;
    if (item < ITEMS)
        OWN(finish)(PASS, item / RUNS, 0, column, VALID(column), 0);
}
