#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>

void assert_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "dray: internal check failed at %s:%d: %s\n", file, line, condition);
    abort();
}
