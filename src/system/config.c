#include "system/config.h"

#include <ctype.h>
#include <ini.h>
#include <string.h>

enum {
    LINE_BYTES = 8192
};

struct reader {
    const char *next;
    size_t line;
    char section[LINE_BYTES];
    const char *argument;
    config_handler *handle;
    void *context;
    struct status *status;
    bool failed;
};

/* Copies the text without the blanks at its end and one pair of quotes around it. */
static void copy_unquoted(char *copy, const char *text, size_t length)
{
    while (length && isblank((unsigned char)text[length - 1]))
        length--;
    if (length >= 2 && (*text == '"' || *text == '\'') && text[length - 1] == *text) {
        text++;
        length -= 2;
    }
    memcpy(copy, text, length);
    copy[length] = '\0';
}

/* inih cuts a heading at 49 bytes, which a card's model or id can exceed. */
static void keep_heading(struct reader *reader, const char *heading)
{
    heading += strspn(heading, " \t");
    size_t length = strcspn(heading, " \t]");
    for (size_t i = 0; i < length; i++)
        reader->section[i] = (char)tolower((unsigned char)heading[i]);
    reader->section[length] = '\0';
    const char *rest = heading + length + strspn(heading + length, " \t");
    copy_unquoted(reader->section + length + 1, rest, strcspn(rest, "]"));
    reader->argument = reader->section + length + 1;
}

/* Drops the indentation, which inih would take for a continued value, and refuses a long line,
 * which it would split. */
static char *next_line(char *line, int size, void *stream)
{
    struct reader *reader = stream;
    if (reader->failed || !*reader->next)
        return NULL;
    reader->line++;
    const char *start = reader->next + strspn(reader->next, " \t\f\v");
    size_t length = strcspn(start, "\r\n");
    reader->next = start + length;
    reader->next += *reader->next == '\r';
    reader->next += *reader->next == '\n';
    if (length >= (size_t)size - 1) {
        status_set(reader->status, STATUS_INVALID, "the line is longer than %d bytes", size - 2);
        reader->failed = true;
        return NULL;
    }
    memcpy(line, start, length);
    line[length] = '\0';
    if (*line == '[')
        keep_heading(reader, line + 1);
    return line;
}

static int take_entry(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    struct reader *reader = context;
    char bare[LINE_BYTES];
    copy_unquoted(bare, value, strlen(value));
    struct config_entry entry = {reader->section, reader->argument, key, bare, reader->line};
    reader->failed = !reader->handle(reader->context, &entry, reader->status);
    return 1;
}

bool config_parse(const struct file *file, config_handler *handle, void *context,
                  struct status *status)
{
    struct reader reader = {
        .next = file->text, .argument = "", .handle = handle, .context = context, .status = status};
    ini_max_line = LINE_BYTES;
    ini_inline_comment_prefixes = ";#";
    int bad_line = ini_parse_stream(next_line, &reader, take_entry, &reader);
    if (bad_line < 0)
        return status_no_memory(status);
    if (bad_line > 0)
        return status_fail(status, STATUS_INVALID, "%s:%d: expected [section] or key = value",
                           file->name, bad_line);
    if (reader.failed)
        status_prefix(status, "%s:%zu: ", file->name, reader.line);
    return !reader.failed;
}

bool config_read(const char *path, config_handler *handle, void *context, struct status *status)
{
    struct file file;
    bool done = file_read(path, &file, status) && config_parse(&file, handle, context, status);
    file_clear(&file);
    return done;
}

static int fold(char letter)
{
    return letter == '-' ? '_' : tolower((unsigned char)letter);
}

static bool same_word(const char *a, const char *b)
{
    for (; *a && fold(*a) == fold(*b); a++)
        b++;
    return !*a && !*b;
}

bool config_is(const struct config_entry *entry, const char *section, const char *key)
{
    return same_word(entry->section, section) && same_word(entry->key, key);
}

bool config_unknown(const struct config_entry *entry, struct status *status)
{
    if (!*entry->section)
        return status_fail(status, STATUS_INVALID, "%s: is not under a [section] heading",
                           entry->key);
    return status_fail(status, STATUS_INVALID, "%s: is not a setting of [%s]", entry->key,
                       entry->section);
}
