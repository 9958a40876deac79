#include "base/json_scan.h"
#include "cli/latency.h"
#include "cli/sample.h"
#include "unit/test.h"

#include <glib.h>

TEST(a_sample_is_json_of_the_exact_size_that_names_itself)
{
    for (uint32_t size = SAMPLE_MIN_BYTES; size < 400; size++) {
        struct buffer sample = {0};
        sample_append(&sample, (struct sample_id){UINT32_MAX - size, size}, size);
        EXPECT_EQUAL(sample.size, size);
        EXPECT(json_is_valid(buffer_slice(&sample)));
        struct sample_id id;
        EXPECT(sample_identify(buffer_slice(&sample), &id));
        EXPECT_EQUAL(id.run, UINT32_MAX - size);
        EXPECT_EQUAL(id.number, size);
        buffer_free(&sample);
    }
    EXPECT(!sample_identify(SLICE("{\"bench\":\"in the park, by the duck pond\"}"),
                            &(struct sample_id){0}));
}

TEST(samples_repeat_for_one_id_and_vary_between_ids)
{
    enum {
        SIZE = 256
    };
    struct buffer samples = {0};
    sample_append(&samples, (struct sample_id){1, 1}, SIZE);
    sample_append(&samples, (struct sample_id){1, 1}, SIZE);
    sample_append(&samples, (struct sample_id){1, 2}, SIZE);
    const char *again = samples.data + SIZE;
    EXPECT(memcmp(samples.data, again, SIZE) == 0);
    size_t differences = 0;
    for (size_t i = 0; i < SIZE; i++)
        differences += again[i] != again[SIZE + i];
    EXPECT(differences > SIZE / 2);
    buffer_free(&samples);
}

TEST(a_percentile_is_never_low_and_at_most_one_percent_high)
{
    g_autofree struct latency *latency = g_new0(struct latency, 1);
    EXPECT_EQUAL(latency_percentile_us(latency, 500), 0);
    for (uint64_t i = 1; i <= 1000; i++)
        latency_record(latency, i * i * i);
    for (unsigned per_mille = 1; per_mille <= 1000; per_mille++) {
        uint64_t exact = (uint64_t)per_mille * per_mille * per_mille;
        assert_in_range(latency_percentile_us(latency, per_mille), exact, exact + exact / 100);
    }
    latency_record(latency, UINT64_MAX);
    EXPECT_EQUAL(latency_percentile_us(latency, 1000), UINT64_MAX);
}
