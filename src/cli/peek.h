/* peek.h: following a topic by browsing it, which takes no leases and changes nothing. */
#pragma once

#include "cli/reader.h"

#define PEEK_ALL_PARTITIONS UINT64_MAX

/* Where each partition is read from. */
struct peek_start {
    enum {
        PEEK_LATEST,
        PEEK_OFFSET,
        PEEK_AGE,
    } kind;
    uint64_t amount; /* the offset, or the age in milliseconds */
};

/* Takes "latest", "earliest", an offset or a duration. */
bool peek_parse_start(const char *text, struct peek_start *start, struct error *error);

/* Prints messages as they come, until the reader has had enough. */
bool peek_follow(struct reader *reader, struct peek_start start, uint64_t only_partition,
                 struct error *error);
