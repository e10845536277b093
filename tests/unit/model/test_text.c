#include "model/text.h"
#include "support/suite.h"

static void numbers_are_spelt_for_people(void)
{
    CHECK_TEXT(text_grouped(999).text, "999");
    CHECK_TEXT(text_grouped(1000007).text, "1,000,007");
    CHECK_TEXT(text_grouped(INT64_MIN).text, "-9,223,372,036,854,775,808");
    CHECK_TEXT(text_thousandths(1500).text, "1.5");
    CHECK_TEXT(text_thousandths(64000).text, "64");
}

static void text_is_cut_between_characters(void)
{
    char buffer[6] = "a";
    text_append(buffer, sizeof buffer, "%s", "\u00e9\u20acx");
    CHECK_TEXT(buffer, "a\u00e9");
    text_append(buffer, sizeof buffer, "%s", "\u00e9z");
    CHECK_TEXT(buffer, "a\u00e9\u00e9");
}

static void only_well_formed_utf8_passes(void)
{
    CHECK(text_is_utf8("\xf0\x9f\x9a\xa2", 4));
    CHECK(!text_is_utf8("\xf0\x9f\x9a", 3));     /* cut short */
    CHECK(!text_is_utf8("\xe0\x80\xaf", 3));     /* overlong */
    CHECK(!text_is_utf8("\xed\xa0\x80", 3));     /* a surrogate */
    CHECK(!text_is_utf8("\xf4\x90\x80\x80", 4)); /* past U+10FFFF */
}

int main(void)
{
    const struct test tests[] = {
        TEST(numbers_are_spelt_for_people),
        TEST(text_is_cut_between_characters),
        TEST(only_well_formed_utf8_passes),
    };
    return RUN_SUITE(tests);
}
