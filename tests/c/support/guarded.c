#include "support/guarded.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/check.h"

guarded guarded_create(size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = (size / page + 1) * page;
    char *pages = mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    assert_int_equal(mprotect(pages + page, usable, PROT_READ | PROT_WRITE), 0);
    return (guarded){pages + page, pages + page + usable};
}

void guarded_destroy(guarded memory)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    assert_int_equal(munmap(memory.begin - page, (size_t)(memory.end - memory.begin) + 2 * page), 0);
}
