#include "model/card_name.h"
#include "support/suite.h"

static void a_name_matches_a_run_of_whole_words(void)
{
    const char *a100 = "NVIDIA A100-SXM4-80GB";
    CHECK(card_name_matches(a100, "a100"));
    CHECK(card_name_matches(a100, "A100 sxm4"));
    CHECK(card_name_matches(a100, "a100sxm4_80gb"));
    CHECK(card_name_matches("NVIDIA GeForce RTX 4090", "RTX4090"));
    CHECK(!card_name_matches(a100, "A100-80GB"));
    CHECK(!card_name_matches(a100, "100"));
    CHECK(!card_name_matches(a100, "-"));
    CHECK(!card_name_matches(NULL, "a100"));
}

static void a_name_does_not_match_a_longer_one(void)
{
    CHECK(!card_name_matches("NVIDIA H200", "H20"));
    CHECK(!card_name_matches("NVIDIA L40", "L4"));
    CHECK(!card_name_matches("A100-SXM4-40GB", "A10"));
}

static void the_system_is_found_from_the_model(void)
{
    CHECK_TEXT(card_name_system("H100SXM580GB"), "h100_sxm");
    CHECK_TEXT(card_name_system("NVIDIA H100 80GB HBM3"), "h100_sxm");
    CHECK_TEXT(card_name_system("nvidia-gb200"), "gb200_sxm");
    CHECK_TEXT(card_name_system("B200"), "b200_sxm");
    CHECK_TEXT(card_name_system("NVIDIA L40S"), "l40s");
    CHECK_TEXT(card_name_system("NVIDIA L40"), "");
    CHECK_TEXT(card_name_system("NVIDIA GH200 480GB"), "");
    CHECK_TEXT(card_name_system("RTX A1000"), "");
    CHECK_TEXT(card_name_system(NULL), "");
}

static void draw_name(uint64_t *seed, char *name, int most)
{
    int size = 1 + draw(seed, most);
    for (int i = 0; i < size; i++)
        name[i] = "aA1 -_"[draw(seed, 6)];
    name[size] = '\0';
}

static void keys_match_as_their_names_do(void)
{
    uint64_t seed = 1;
    int matches = 0;
    for (int round = 0; round < 5000; round++) {
        struct arena arena = {0};
        struct names names = {0};
        char text[16];
        for (int i = 0; i < 3; i++) {
            draw_name(&seed, text, 5);
            names_add(&names, &arena, text);
        }
        const struct names keys = card_name_keys(&names, &arena);
        draw_name(&seed, text, 12);
        bool expected = card_name_matches_any(text, &names);
        CHECK_INT(card_name_matches_keys(text, &keys), expected);
        CHECK(!card_name_matches_keys(NULL, &keys));
        matches += expected;
        arena_clear(&arena);
    }
    CHECK(matches > 500 && matches < 4500);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_name_matches_a_run_of_whole_words),
        TEST(a_name_does_not_match_a_longer_one),
        TEST(the_system_is_found_from_the_model),
        TEST(keys_match_as_their_names_do),
    };
    return RUN_SUITE(tests);
}
