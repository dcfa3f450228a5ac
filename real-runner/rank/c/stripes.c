/* The stand-in for Lustre. It answers LL_IOC_LOV_SETSTRIPE and LL_IOC_LOV_GETSTRIPE, so that a
 * real Lustre driver runs on any disk. It imitates no locking and no caching. A file
 * keeps a layout of its own in an extended attribute.
 *
 * For any other program it is a preload:
 *   cc -shared -fPIC -DSTRIPE_SIZE=1048576 -DSTRIPE_COUNT=1 stripes.c -o stripes.so -ldl */

#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#ifndef STRIPE_COUNT
#define STRIPE_SIZE 0
#define STRIPE_COUNT 0
#endif

struct layout {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t stripe_size;
    uint16_t stripe_count, first_target;
};
static uint32_t size = STRIPE_SIZE;
static uint16_t count = STRIPE_COUNT;

/* Sets the layout of files that have none of their own. A zero leaves that setting as it is. */
void stand_in_for_lustre(uint32_t stripe_size, uint16_t stripe_count)
{
    size = stripe_size ? stripe_size : size;
    count = stripe_count ? stripe_count : count;
}

int ioctl(int fd, unsigned long request, struct layout *layout)
{
    const uint32_t set = 0x4008669a, get = 0x4008669b;
    if (!count || ((uint32_t)request != set && (uint32_t)request != get))
        return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(fd, request, layout);
    const char *name = "user.rankcheck.layout";
    struct layout own = {0};
    struct stat status;
    if ((uint32_t)request == set) {
        /* A file that has data has a layout. */
        if (fstat(fd, &status) == 0 && status.st_size == 0)
            return fsetxattr(fd, name, layout, sizeof own, XATTR_CREATE);
        errno = EEXIST;
        return -1;
    }
    fgetxattr(fd, name, &own, sizeof own);
    /* The largest count asks for every target. */
    int counted = own.stripe_count && own.stripe_count != UINT16_MAX;
    layout->stripe_size = own.stripe_size && own.stripe_size != UINT32_MAX ? own.stripe_size : size;
    layout->stripe_count = counted ? own.stripe_count : count;
    layout->first_target = 0;
    return 0;
}
