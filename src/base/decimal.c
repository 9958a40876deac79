#include "base/decimal.h"

bool decimal_parse(struct slice text, uint64_t *number)
{
    int64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = (uint64_t)value;
    return text.size > 0;
}
