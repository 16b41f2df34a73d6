/* Makes zlib a program that runs: it deflates one buffer and inflates another.
   The arithmetic helpers are here because Debian's libgcc holds 68020 instructions. */
#include "zlib.h"

struct buffer { unsigned long size; unsigned char bytes[0xffc]; };
#define PLAIN    ((struct buffer *)0xe00000)
#define PACKED   ((struct buffer *)0xe01000)
#define DEFLATED ((struct buffer *)0xe02000)
#define INFLATED ((struct buffer *)0xe03000)
#define HEAP     ((char *)0xe10000)

static char *heap;

static void *take(void *opaque, unsigned items, unsigned size) {
    char *taken = heap;
    heap += (items * size + 3) & ~3;
    return taken;
}

static void give_back(void *opaque, void *taken) {}

static void open_stream(z_stream *z, struct buffer *from, struct buffer *to) {
    z->zalloc = take, z->zfree = give_back;
    z->next_in = from->bytes, z->avail_in = from->size;
    z->next_out = to->bytes, z->avail_out = sizeof to->bytes;
}

void drive(void) {
    z_stream z;
    heap = HEAP;
    open_stream(&z, PLAIN, DEFLATED);
    /* A gzip wrapper on the way out and a zlib one on the way in, so both checksums run. */
    if (deflateInit2(&z, 6, Z_DEFLATED, 16 + 9, 2, Z_DEFAULT_STRATEGY) == Z_OK
        && deflate(&z, Z_FINISH) == Z_STREAM_END)
        DEFLATED->size = z.total_out;
    open_stream(&z, PACKED, INFLATED);
    if (inflateInit(&z) == Z_OK && inflate(&z, Z_FINISH) == Z_STREAM_END)
        INFLATED->size = z.total_out;
}

unsigned long __mulsi3(unsigned long a, unsigned long b) {
    unsigned long product = 0;
    for (; b; b >>= 1, a <<= 1)
        if (b & 1) product += a;
    return product;
}

unsigned long __udivsi3(unsigned long a, unsigned long b) {
    unsigned long quotient = 0, bit = 1;
    for (; b < a && (long)b > 0; b <<= 1) bit <<= 1;
    for (; bit; bit >>= 1, b >>= 1)
        if (a >= b) a -= b, quotient |= bit;
    return quotient;
}

unsigned long __umodsi3(unsigned long a, unsigned long b) {
    return a - __mulsi3(__udivsi3(a, b), b);
}

long __divsi3(long a, long b) {
    long quotient = __udivsi3(a < 0 ? -a : a, b < 0 ? -b : b);
    return (a < 0) != (b < 0) ? -quotient : quotient;
}

void *memset(void *to, int value, unsigned long size) {
    for (volatile char *at = to; size--;) *at++ = value;
    return to;
}

void *memcpy(void *to, const void *from, unsigned long size) {
    const char *next = from;
    for (volatile char *at = to; size--;) *at++ = *next++;
    return to;
}
