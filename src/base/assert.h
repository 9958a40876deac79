/* assert.h: checks for mistakes that only a bug in Dray can make. They stay on in release builds.
 * Whatever a client, a peer or a disk can get wrong earns an error instead. */
#pragma once

#define ASSERT(condition)                                                                          \
    (__builtin_expect(!(condition), 0) ? assert_failed(#condition, __FILE__, __LINE__) : (void)0)

#define UNREACHABLE() assert_failed("unreachable", __FILE__, __LINE__)

_Noreturn void assert_failed(const char *condition, const char *file, int line);
