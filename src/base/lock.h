/* A lock that a child of `fork` can take even though a thread of its parent held it, which a mutex would never allow.
 */
#ifndef TG_BASE_LOCK_H
#define TG_BASE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

/* All zeros to start with. */
typedef struct tg_lock {
    atomic_int holder; /* a process, or 0 */
    atomic_int waiters;
} tg_lock;

/* Returns false if it was held in the parent, so that what it guards may be half changed. */
__attribute__((warn_unused_result)) bool tg_lock_take(tg_lock *lock);
void tg_lock_give(tg_lock *lock);

#endif
