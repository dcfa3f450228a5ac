/* The stand-in for Lustre. It answers LL_IOC_LOV_SETSTRIPE and LL_IOC_LOV_GETSTRIPE, so that a
 * real Lustre driver runs on any disk. It imitates no locking and no caching.
 *
 * For any other program it is a preload:
 *   cc -shared -fPIC -DSTRIPE_SIZE=1048576 -DSTRIPE_COUNT=1 stripes.c -o stripes.so -ldl */

#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <stdint.h>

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

/* A zero leaves that setting as it is. */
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
    if ((uint32_t)request == set) {
        stand_in_for_lustre(layout->stripe_size, layout->stripe_count);
    } else {
        layout->stripe_size = size;
        layout->stripe_count = count;
        layout->first_target = 0;
    }
    return 0;
}
