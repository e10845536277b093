#include <stdlib.h>
#include <string.h>

#include "model/text.h"
#include "support/suite.h"
#include "wire/json.h"

static struct status status;
static struct json_document document;

/* From a copy without a terminator, so that a sanitizer sees any read past the end. */
static struct json parse_bytes(const char *text, size_t size, enum json_mode mode)
{
    json_close(&document);
    status = (struct status){0};
    char *copy = malloc(size + !size);
    REQUIRE(copy);
    memcpy(copy, text, size);
    struct json root = json_parse(&document, copy, size, mode, &status);
    free(copy);
    return root;
}

static struct json parse(const char *text)
{
    return parse_bytes(text, strlen(text), JSON_STRICT);
}

static struct json parse_leniently(const char *text)
{
    return parse_bytes(text, strlen(text), JSON_LENIENT);
}

static void bad_syntax_is_refused_with_its_place(void)
{
    static const char *const cases[][2] = {
        {"", "expected JSON, but the text is empty"},
        {"{} x", "line 1, column 4: expected nothing more"},
        {"{}{}", "line 1, column 3: expected nothing more"},
        {"{\r\n  \"é\": 01\r\n}", "line 2, column 9: a number must not begin with a zero"},
        {"[1.]", "column 4: expected a digit"},
        {"[.5]", "column 2: expected a JSON value"},
        {"[+1]", "expected a JSON value"},
        {"[1e]", "expected a digit"},
        {"[NaN]", "expected a JSON value"},
        {"[True]", "expected a JSON value"},
        {"[1,]", "a comma must not follow the last item"},
        {"{\"a\":1,\n}", "line 2, column 1: a comma must not follow"},
        {"{\"a\":1 \"b\":2}", "expected a comma or }"},
        {"{\"a\" 1}", "expected a colon"},
        {"{a:1}", "expected a field's name in quotes"},
        {"{'a':1}", "JSON needs double quotes"},
        {"{“a”:1}", "JSON needs plain quotes"},
        {"// note\n{}", "JSON has no comments"},
        {"{\"a\":[1", "but the text ends"},
        {"[\"a\nb\"]", "the string has no closing quote"},
        {"[\"a\tb\"]", "a control character in a string must be escaped"},
        {"[\"C:\\dir\"]", "a backslash must begin an escape"},
        {"[\"\\uZZZZ\"]", "a backslash must begin an escape"},
        {"[\"\\u00", "a backslash must begin an escape"},
        {"{\"gpus\\u0000x\":1}", "must not hold \\u0000"},
        {"[\"\\ud83d\"]", "half of a surrogate pair"},
        {"[\"\\ude00\\ud83d\"]", "half of a surrogate pair"},
        {"[\"Z\xFCrich\"]", "column 4: the text is not UTF-8"},
        {"[\"\xC0\x80\"]", "the text is not UTF-8"},
        {"\xFF\xFE{", "UTF-16"},
        {"[1.0000000000000000000000000000000000000000000000000000000000000000]", "too many digits"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK(!json_ok(parse(cases[i][0])));
        CHECK_INT(status.code, STATUS_INVALID);
        CHECK_CONTAINS(status.detail, cases[i][1]);
    }
    CHECK(!json_ok(parse_bytes("{}\0{", 4, JSON_STRICT)));
    CHECK(!json_ok(parse_bytes("{\0}\0", 4, JSON_STRICT)));
    CHECK_CONTAINS(status.detail, "UTF-16");
}

static void every_cut_of_a_document_is_refused(void)
{
    const char *text = "{\"a\": [true, null, -1.5e+3, \"\\ud83d\\ude00\\né\"], \"b\": {}}";
    CHECK(json_ok(parse(text)));
    for (size_t size = 0; size < strlen(text); size++) {
        CHECK(!json_ok(parse_bytes(text, size, JSON_LENIENT)));
        CHECK_INT(status.code, STATUS_INVALID);
    }
}

static void in_others_documents_what_is_too_deep_is_passed_over(void)
{
    enum {
        LEVELS = 2000
    };
    char text[8 * LEVELS] = "{\"managedFields\":";
    for (int i = 0; i < LEVELS; i++)
        text_append(text, sizeof text, "{\"}\":");
    size_t unclosed = strlen(text);
    text_append(text, sizeof text, "[\"\\u0000]\"]");
    memset(text + strlen(text), '}', LEVELS);
    text_append(text, sizeof text, ",\"name\":\"p\"}");

    CHECK_TEXT(json_text(json_get(parse_leniently(text), "name")), "p");
    CHECK(!json_ok(parse_bytes(text, unclosed, JSON_LENIENT)));
    CHECK_CONTAINS(status.detail, "the nesting is too deep");
}

static void nesting_has_a_limit(void)
{
    char text[2 * (JSON_DEPTH_LIMIT + 1)];
    memset(text, '[', sizeof text / 2);
    memset(text + sizeof text / 2, ']', sizeof text / 2);
    CHECK(json_ok(parse_bytes(text + 1, sizeof text - 2, JSON_STRICT)));
    CHECK(!json_ok(parse_bytes(text, sizeof text, JSON_STRICT)));
    CHECK_CONTAINS(status.detail, "the nesting is too deep");
}

static void a_flood_of_tiny_values_is_refused_before_it_takes_memory(void)
{
    size_t size = 4 << 20;
    char *text = malloc(size);
    REQUIRE(text);
    for (size_t i = 0; i < size; i++)
        text[i] = i % 2 ? '0' : ',';
    text[0] = '[';
    text[size - 2] = ']';
    CHECK(!json_ok(parse_bytes(text, size - 1, JSON_LENIENT)));
    CHECK_CONTAINS(status.detail, "too many values");
    free(text);
}

static void a_bom_and_escapes_are_read(void)
{
    struct json root = parse("\xEF\xBB\xBF{\"\\u0061\": \"\\ud83d\\ude00\\/\\u00e9\"}\r\n");
    CHECK_TEXT(json_text(json_get(root, "a")), "😀/é");
    CHECK(json_finish(root));
}

static void a_repeated_field_is_named(void)
{
    CHECK(!json_ok(parse("{\"a\": [{}, {\"b\": 1, \"c\": 2, \"\\u0062\": 3}]}")));
    CHECK_TEXT(status.detail, "a[1].b: is given twice");

    char large[2048] = "{";
    for (int i = 0; i < 100; i++)
        text_append(large, sizeof large, "\"k%d\": 0, ", i);
    text_append(large, sizeof large, "\"k17\": 0}");
    CHECK(!json_ok(parse_leniently(large)));
    CHECK_TEXT(status.detail, "k17: is given twice");
}

static void an_unread_field_is_named_only_if_strict(void)
{
    const char *text = "{\"cards\": [{\"gpus\": 1}, {\"GPUS\": 2}], \"extra\": {\"any\": 1}}";
    for (int lenient = 0; lenient < 2; lenient++) {
        struct json root = lenient ? parse_leniently(text) : parse(text);
        int64_t sum = 0;
        json_skip(json_get(root, "extra"));
        for (struct json item = json_items(json_get(root, "cards")); json_step(&item);)
            sum += json_amount(json_get(item, "gpus"));
        CHECK_INT(sum, 1);
        CHECK_INT(json_finish(root), lenient);
        CHECK_TEXT(status.detail, lenient ? "" : "cards[1].GPUS: is not a known field");
    }
    CHECK(!json_finish(parse("{\"misspelt\": null}")));
}

static void a_lenient_reader_mends_what_c_strings_cannot_hold(void)
{
    struct json root = parse_leniently("{\"a\\u0000\": 1, \"b\": \"x\\u0000y\\ud800\"}");
    CHECK(!json_present(json_get(root, "a")));
    CHECK_TEXT(json_text(json_get(root, "b")), "x\uFFFDy\uFFFD");
}

static void integers_are_exact_or_refused(void)
{
    CHECK_INT(json_amount(parse("85899345920")), INT64_C(85899345920));
    CHECK_INT(json_amount(parse("9007199254740991")), JSON_INTEGER_LIMIT);
    CHECK_INT(json_amount(parse("4.096e3")), 4096);
    CHECK_INT(json_integer(parse("-3"), INT64_MIN, INT64_MAX, 0), -3);
    static const char *const cases[][2] = {
        {"{\"n\": 1.9}", "n: must be a whole number, not 1.9"},
        {"{\"n\": -1}", "n: must be at least 0, not -1"},
        {"{\"n\": 9007199254740993}", "n: must be at most 9,007,199,254,740,991"},
        {"{\"n\": 1e30}", "n: must be at most"},
        {"{\"n\": 1e999}", "n: is too large a number"},
        {"{\"n\": \"8\"}", "n: must be a number, not a string"},
        {"{\"n\": true}", "n: must be a number, not true"},
        {"{\"n\": [8]}", "n: must be a number, not an array"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_INT(json_integer(json_get(parse(cases[i][0]), "n"), 0, INT64_MAX, 7), 7);
        CHECK_CONTAINS(status.detail, cases[i][1]);
    }
}

static void null_is_absent_for_a_field_but_not_for_an_item(void)
{
    struct json root = parse("{\"zone\": null, \"labels\": null, \"ids\": [\"a\", null]}");
    CHECK_TEXT(json_text(json_get(root, "zone")), NULL);
    CHECK(!json_present(json_get(json_get(root, "labels"), "require")));
    CHECK(json_ok(root));
    struct arena arena = {0};
    json_names(json_get(root, "ids"), 10, &arena);
    arena_clear(&arena);
    CHECK_TEXT(status.detail, "ids[1]: must be a string, not null");

    json_required(json_get(json_get(parse("{\"a\": {\"b\": null}}"), "a"), "b"));
    CHECK_TEXT(status.detail, "a.b: is required");
    json_get(parse("null"), "a");
    CHECK_TEXT(status.detail, "the document must be an object, not null");
}

static void the_first_fault_stays_and_ends_all_reading(void)
{
    static const char *const words[] = {"on", "off"};
    struct json root = parse("{\"mode\": \"of\", \"n\": 5, \"items\": [1]}");
    CHECK_INT(json_choice(json_get(root, "mode"), words, 2, -1), -1);
    CHECK_INT(json_amount(json_get(root, "n")), 0);
    struct json item = json_items(json_get(root, "items"));
    CHECK(!json_step(&item));
    json_fail(root, "another");
    CHECK_TEXT(status.detail, "mode: \"of\" is not one of on, off");
}

static void a_message_has_no_control_character(void)
{
    json_finish(parse("{\"\\u001b[2J\\n\\u009b\": 1}"));
    CHECK_TEXT(status.detail, "?[2J???: is not a known field");
}

int main(void)
{
    const struct test tests[] = {
        TEST(bad_syntax_is_refused_with_its_place),
        TEST(every_cut_of_a_document_is_refused),
        TEST(nesting_has_a_limit),
        TEST(in_others_documents_what_is_too_deep_is_passed_over),
        TEST(a_flood_of_tiny_values_is_refused_before_it_takes_memory),
        TEST(a_bom_and_escapes_are_read),
        TEST(a_repeated_field_is_named),
        TEST(an_unread_field_is_named_only_if_strict),
        TEST(a_lenient_reader_mends_what_c_strings_cannot_hold),
        TEST(integers_are_exact_or_refused),
        TEST(null_is_absent_for_a_field_but_not_for_an_item),
        TEST(the_first_fault_stays_and_ends_all_reading),
        TEST(a_message_has_no_control_character),
    };
    int outcome = RUN_SUITE(tests);
    json_close(&document);
    return outcome;
}
