/* compare.h: the order of 64-bit numbers, in the form that sorts and trees ask for. */
#pragma once

#include <stdint.h>

static inline int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static inline int compare_numbers_at(const void *left, const void *right)
{
    return compare_numbers(*(const uint64_t *)left, *(const uint64_t *)right);
}
