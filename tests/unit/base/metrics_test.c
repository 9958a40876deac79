#include "base/prometheus.h"

#include "unit/test.h"

TEST(a_latency_on_a_bound_belongs_to_that_bucket)
{
    struct histogram histogram = {0};
    uint64_t last_us = histogram_bounds_us[HISTOGRAM_BOUNDS - 1];
    histogram_record(&histogram, histogram_bounds_us[0]);
    histogram_record(&histogram, histogram_bounds_us[0] + 1);
    histogram_record(&histogram, last_us + 1);
    EXPECT_EQUAL(histogram.buckets[0], 1);
    EXPECT_EQUAL(histogram.buckets[1], 1);
    EXPECT_EQUAL(histogram.buckets[HISTOGRAM_BOUNDS], 1);
    EXPECT_EQUAL(histogram.sum_us, 2 * histogram_bounds_us[0] + last_us + 2);
}

TEST(a_label_cannot_break_out_of_its_sample)
{
    struct buffer out = {0};
    prometheus_family(&out, "sent_total", PROMETHEUS_COUNTER, "Sent.");
    prometheus_count(&out, "sent_total", NULL, 3);
    prometheus_count(&out, "sent_total",
                     (struct prometheus_label[]){{"a", "\"\\\n"}, {"b", ""}, {0}}, 4);
    EXPECT_TEXT(buffer_slice(&out), "# HELP sent_total Sent.\n# TYPE sent_total counter\n"
                                    "sent_total 3\n"
                                    "sent_total{a=\"\\\"\\\\\\n\",b=\"\"} 4\n");
    buffer_free(&out);
}

TEST(a_histogram_is_written_cumulatively_in_seconds)
{
    struct histogram histogram = {0};
    histogram_record(&histogram, 100);
    histogram_record(&histogram, 2000);
    histogram_record(&histogram, 60000000);
    struct buffer out = {0};
    prometheus_histogram(&out, "t", (struct prometheus_label[]){{"a", "b"}, {0}}, &histogram);
    buffer_append_byte(&out, '\0');
    EXPECT_CONTAINS(out.data, "t_bucket{a=\"b\",le=\"0.0001\"} 1\n");
    EXPECT_CONTAINS(out.data, "t_bucket{a=\"b\",le=\"0.0025\"} 2\n");
    EXPECT_CONTAINS(out.data, "t_bucket{a=\"b\",le=\"10\"} 2\nt_bucket{a=\"b\",le=\"+Inf\"} 3\n"
                              "t_sum{a=\"b\"} 60.0021\nt_count{a=\"b\"} 3\n");
    buffer_free(&out);
}
