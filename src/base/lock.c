#include "base/lock.h"

#include <linux/futex.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

bool tg_lock_take(tg_lock *lock)
{
    const int process = getpid();
    int before;
    while ((before = atomic_exchange(&lock->holder, process)) == process) {
        lock->waiters++;
        syscall(SYS_futex, &lock->holder, FUTEX_WAIT_PRIVATE, process, NULL);
        lock->waiters--;
    }
    return before == 0;
}

void tg_lock_give(tg_lock *lock)
{
    lock->holder = 0;
    if (lock->waiters > 0)
        syscall(SYS_futex, &lock->holder, FUTEX_WAKE_PRIVATE, 1);
}
