#include <string.h>

#include "model/text.h"
#include "support/scarce_memory.h"
#include "support/suite.h"
#include "system/config.h"
#include "system/terminal.h"

static struct status status;
static char seen[4096];

#define DECODE(literal) decode(literal, sizeof(literal) - 1)

static const char *decode(const char *bytes, size_t size)
{
    struct file file;
    if (!file_from_bytes("f", bytes, size, &file, &status))
        return status.detail;
    CHECK_INT(file.size, strlen(file.text));
    snprintf(seen, sizeof seen, "%s", file.text);
    file_clear(&file);
    return seen;
}

static void a_byte_order_mark_tells_the_encoding(void)
{
    CHECK_TEXT(DECODE("\xEF\xBB\xBFz\xC3\xBC"), "zü");
    CHECK_TEXT(DECODE("\xFF\xFEz\0\xFC\0"), "zü");
    CHECK_TEXT(DECODE("\xFE\xFF\0z\0\xFC"), "zü");
    CHECK_TEXT(DECODE(""), "");
}

static void what_is_not_text_is_refused_with_its_line(void)
{
    CHECK_CONTAINS(DECODE("a\nb\0c"), "f:2: has a NUL byte");
    CHECK_CONTAINS(DECODE("\xFF\xFEz\0\n\0z"), "f:2: cannot be read as UTF-16");
}

static void a_file_that_cannot_be_read_is_named(void)
{
    struct file file;
    CHECK(!file_read(FIXTURES "/absent", &file, &status));
    CHECK_INT(status.code, STATUS_NOT_FOUND);
    CHECK_CONTAINS(status.detail, "/absent: No such file");
    CHECK(!file_read(FIXTURES, &file, &status));
    CHECK_CONTAINS(status.detail, "Is a directory");
    memory_fail_after(0);
    CHECK(!file_read(FIXTURES "/import/hosts.csv", &file, &status));
    CHECK(memory_restore() && status.code == STATUS_NO_MEMORY);
}

static bool note_entry(void *context, const struct config_entry *entry, struct status *fault)
{
    (void)context;
    if (config_is(entry, "main", "bad_key") || !*entry->section)
        return config_unknown(entry, fault);
    text_append(seen, sizeof seen, "%zu %s(%s) %s=%s|", entry->line, entry->section,
                entry->argument, entry->key, entry->value);
    return true;
}

static const char *configure(const char *text)
{
    struct file file;
    REQUIRE(file_from_bytes("a.ini", text, strlen(text), &file, &status));
    seen[0] = '\0';
    bool valid = config_parse(&file, note_entry, NULL, &status);
    file_clear(&file);
    return valid ? seen : status.detail;
}

static void a_configuration_is_read_as_people_type_it(void)
{
    CHECK_TEXT(
        configure(
            "\xEF\xBB\xBF# top\r\n[Main]\r\n  a = 1 ; why\r\n\r\n\tb = \"x y\" # why\r\nc=#1"),
        "3 main() a=1|5 main() b=x y|6 main() c=#1|");
    CHECK_TEXT(
        configure("[model NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition]\nslots=4"),
        "2 model(NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition) slots=4|");
}

static void a_bad_configuration_names_its_first_fault(void)
{
    CHECK_TEXT(configure("[main]\nBad-Key = 1\nnonsense\n"),
               "a.ini:2: Bad-Key: is not a setting of [main]");
    CHECK_TEXT(configure("[main]\nnonsense\nbad_key = 1\n"),
               "a.ini:2: expected [section] or key = value");
    CHECK_CONTAINS(configure("a = 1"), "a.ini:1: a: is not under a [section]");
    CHECK_CONTAINS(configure("[main\na = 1"), "a.ini:1: expected");
}

static void a_long_line_is_whole_or_refused(void)
{
    char text[10000];
    snprintf(text, sizeof text, "[s]\nk=%03000d", 7);
    CHECK_INT(strlen(configure(text)), strlen("2 s() k=|") + 3000);
    snprintf(text, sizeof text, "[s]\nk=%09000d", 7);
    CHECK_CONTAINS(configure(text), "a.ini:2: the line is longer than");
}

static void text_cannot_drive_a_terminal(void)
{
    struct arena arena = {0};
    CHECK_TEXT(terminal_escape(&arena, "zürich 東京"), "zürich 東京");
    CHECK_TEXT(terminal_escape(&arena, "a\033[2J\nb"), "a\\x1b[2J\\x0ab");
    CHECK_TEXT(terminal_escape(&arena, "\xC2\x9B\xFF\xE6"), "\\xc2\\x9b\\xff\\xe6");
    const char reversal[] = {'\xE2', '\x80', '\xAE', '\0'};
    CHECK_TEXT(terminal_escape(&arena, reversal), "\\xe2\\x80\\xae");
    arena_clear(&arena);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_byte_order_mark_tells_the_encoding),
        TEST(what_is_not_text_is_refused_with_its_line),
        TEST(a_file_that_cannot_be_read_is_named),
        TEST(a_configuration_is_read_as_people_type_it),
        TEST(a_bad_configuration_names_its_first_fault),
        TEST(a_long_line_is_whole_or_refused),
        TEST(text_cannot_drive_a_terminal),
    };
    return RUN_SUITE(tests);
}
