#ifndef BTH_BASE_GCD_H
#define BTH_BASE_GCD_H

#include <stdint.h>

/* The greatest common divisor. With 0, it is the other number. */
static inline uint64_t bth_gcd(uint64_t a, uint64_t b)
{
    while (b > 0) {
        const uint64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

#endif
