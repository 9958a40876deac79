/* late_receipts.h: on an unordered topic with SQS's rules, a receipt outlives its lease. It can
 * still ack, nack or extend its message, even one that another worker has by then.
 *
 * No list of past nonces is kept. Instead each carries a check, which only the partition can make,
 * of itself and of its message. A seek spoils the checks that were made before it. */
#pragma once

#include "broker/leases.h"

/* The nonce for a new lease, from a random one. On any other topic it is that one. */
uint64_t late_receipts_nonce(const struct reading *reading, uint64_t offset, uint64_t drawn);

/* For a settlement whose receipt names no live lease: the message on which it may act all the same,
 * or NULL. Unless that is for an ack, the message is leased again first. */
const struct unsettled *late_receipts_claim(struct reading *reading,
                                            const struct settlement *settlement, uint64_t now_ms);
