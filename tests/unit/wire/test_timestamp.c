#include "model/text.h"
#include "support/suite.h"
#include "wire/timestamp.h"

static void times_are_read_with_any_offset(void)
{
    static const char *const same[] = {"2025-03-01T12:00:00.250Z", "2025-03-01t12:00:00.25z",
                                       "2025-03-01 13:30:00.250999+01:30",
                                       "2025-02-28T23:00:00.250000000-13:00"};
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        int64_t wall_ms = 0;
        CHECK(timestamp_parse(same[i], &wall_ms));
        CHECK_INT(wall_ms, INT64_C(1740830400250));
    }
    CHECK_TEXT(timestamp_format(INT64_C(1740830400250)).text, same[0]);
    CHECK_TEXT(timestamp_format(-1).text, "1969-12-31T23:59:59.999Z");
}

static void what_is_not_one_time_is_refused(void)
{
    static const char *const bad[] = {"",
                                      "2025-03-01",
                                      "2025-03-01T12:00:00",
                                      "2025-02-29T12:00:00Z",
                                      "2025-03-01T24:00:00Z",
                                      "2025-3-1T12:00:00Z",
                                      "2025-03-01T12:00:00.Z",
                                      "2025-03-01T12:00:00Zulu",
                                      "2025-03-01T12:00:00+25:00"};
    int64_t wall_ms;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_TEXT(timestamp_parse(bad[i], &wall_ms) ? bad[i] : NULL, NULL);
}

int main(void)
{
    const struct test tests[] = {
        TEST(times_are_read_with_any_offset),
        TEST(what_is_not_one_time_is_refused),
    };
    return RUN_SUITE(tests);
}
