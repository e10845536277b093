#include "wire/json_writer.h"

#include <cJSON.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/text.h"
#include "wire/timestamp.h"

enum {
    FIRST_CAPACITY = 1024,
    NUMBER_SIZE = 32
};

static bool grow(struct json_writer *writer, size_t size)
{
    size_t capacity = writer->capacity ? writer->capacity : FIRST_CAPACITY;
    while (capacity - writer->size <= size)
        capacity *= 2;
    char *text = writer->failed ? NULL : realloc(writer->text, capacity);
    writer->failed = !text;
    if (text) {
        writer->text = text;
        writer->capacity = capacity;
    }
    return text != NULL;
}

/* Always leaves room for the terminator. */
static inline void append(struct json_writer *writer, const char *bytes, size_t size)
{
    if (writer->capacity - writer->size <= size && !grow(writer, size))
        return;
    memcpy(writer->text + writer->size, bytes, size);
    writer->size += size;
}

static inline void append_word(struct json_writer *writer, const char *word)
{
    append(writer, word, strlen(word));
}

const char *json_writer_text(struct json_writer *writer, struct status *status)
{
    append_word(writer, "");
    if (writer->failed) {
        (void)status_no_memory(status);
        return NULL;
    }
    writer->text[writer->size] = '\0';
    return writer->text;
}

void json_writer_reset(struct json_writer *writer)
{
    *writer = (struct json_writer){
        .text = writer->text, .capacity = writer->capacity, .indents = writer->indents};
}

void json_writer_clear(struct json_writer *writer)
{
    free(writer->text);
    *writer = (struct json_writer){0};
}

/* Appends a character that is not plain ASCII, and returns how many bytes it had. */
static size_t append_special(struct json_writer *writer, const char *text)
{
    unsigned char byte = (unsigned char)*text;
    char escape[] = {'\\', (char)byte, 0, 0, 0, 0, 0};
    if (byte < 0x80) {
        if (byte != '"' && byte != '\\')
            snprintf(escape, sizeof escape, "\\u%04x", byte);
        append_word(writer, escape);
        return 1;
    }
    size_t length = strnlen(text, byte >= 0xF0 ? 4 : byte >= 0xE0 ? 3 : 2);
    if (!text_is_utf8(text, length)) {
        append_word(writer, "\\ufffd");
        return 1;
    }
    if (byte == 0xC2 && (unsigned char)text[1] < 0xA0) { /* terminals obey these controls too */
        snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)text[1]);
        append_word(writer, escape);
    } else {
        append(writer, text, length);
    }
    return length;
}

static bool is_plain(char byte)
{
    return (unsigned char)(byte - ' ') < 0x7F - ' ' && byte != '"' && byte != '\\';
}

static void append_string(struct json_writer *writer, const char *text)
{
    append_word(writer, "\"");
    for (;;) {
        size_t plain = 0;
        while (is_plain(text[plain]))
            plain++;
        append(writer, text, plain);
        if (!text[plain])
            break;
        text += plain + append_special(writer, text + plain);
    }
    append_word(writer, "\"");
}

static void break_line(struct json_writer *writer)
{
    append_word(writer, "\n");
    for (int i = 0; i < writer->depth; i++)
        append_word(writer, "  ");
}

static void begin_value(struct json_writer *writer, const char *key)
{
    if (writer->follows)
        append_word(writer, ",");
    writer->follows = true;
    if (writer->indents && writer->depth)
        break_line(writer);
    if (!key)
        return;
    append_string(writer, key);
    append_word(writer, ":");
    if (writer->indents)
        append_word(writer, " ");
}

void json_put_raw(struct json_writer *writer, const char *key, const char *text, size_t size)
{
    begin_value(writer, key);
    append(writer, text, size);
}

static void put_word(struct json_writer *writer, const char *key, const char *word)
{
    json_put_raw(writer, key, word, strlen(word));
}

static void begin_container(struct json_writer *writer, const char *key, const char *bracket)
{
    put_word(writer, key, bracket);
    writer->depth++;
    writer->follows = false;
}

static void end_container(struct json_writer *writer, const char *bracket)
{
    writer->depth--;
    if (writer->indents && writer->follows)
        break_line(writer);
    append_word(writer, bracket);
    writer->follows = true;
}

void json_begin_object(struct json_writer *writer, const char *key)
{
    begin_container(writer, key, "{");
}

void json_end_object(struct json_writer *writer)
{
    end_container(writer, "}");
}

void json_begin_array(struct json_writer *writer, const char *key)
{
    begin_container(writer, key, "[");
}

void json_end_array(struct json_writer *writer)
{
    end_container(writer, "]");
}

void json_put_null(struct json_writer *writer, const char *key)
{
    put_word(writer, key, "null");
}

void json_put_text(struct json_writer *writer, const char *key, const char *text)
{
    begin_value(writer, key);
    if (text)
        append_string(writer, text);
    else
        append_word(writer, "null");
}

void json_put_flag(struct json_writer *writer, const char *key, bool flag)
{
    put_word(writer, key, flag ? "true" : "false");
}

void json_put_integer(struct json_writer *writer, const char *key, int64_t value)
{
    char digits[NUMBER_SIZE];
    size_t at = sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        digits[--at] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        digits[--at] = '-';
    json_put_raw(writer, key, digits + at, sizeof digits - at);
}

/* What "%.15g" gives for a number of few decimals, such as a score, in a tenth of the time. */
static bool put_decimals(struct json_writer *writer, const char *key, double value)
{
    const int64_t scale = 1000000000;
    double size = fabs(value), scaled = round(size * (double)scale);
    if (size < 1e-4 || size >= 1e6 || scaled / (double)scale != size)
        return false;
    put_word(writer, key, value < 0 ? "-" : "");
    char text[NUMBER_SIZE];
    size_t at = sizeof text, end = sizeof text;
    for (int64_t rest = (int64_t)scaled, unit = 1; rest || unit <= scale; rest /= 10, unit *= 10) {
        if (unit == scale)
            text[--at] = '.';
        text[--at] = (char)('0' + rest % 10);
    }
    while (text[end - 1] == '0')
        end--;
    append(writer, text + at, end - at);
    return true;
}

/* As short as reads back the same, and with a full stop in any locale. */
static void put_fraction(struct json_writer *writer, const char *key, double value)
{
    static const char before_point[] = "-+e0123456789";
    char text[NUMBER_SIZE];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    size_t whole = strspn(text, before_point);
    json_put_raw(writer, key, text, whole);
    if (!text[whole])
        return;
    append_word(writer, ".");
    append_word(writer, text + whole + strcspn(text + whole, before_point));
}

void json_put_number(struct json_writer *writer, const char *key, double value)
{
    if (!isfinite(value))
        json_put_null(writer, key);
    else if (value == trunc(value) && fabs(value) <= (double)JSON_INTEGER_LIMIT)
        json_put_integer(writer, key, (int64_t)value);
    else if (!put_decimals(writer, key, value))
        put_fraction(writer, key, value);
}

void json_put_reading(struct json_writer *writer, const char *key, struct reading reading)
{
    json_put_number(writer, key, reading.known ? reading.value : NAN);
}

void json_put_time(struct json_writer *writer, const char *key, int64_t wall_ms)
{
    json_put_text(writer, key, timestamp_format(wall_ms).text);
}

void json_put_names(struct json_writer *writer, const char *key, const struct names *names)
{
    json_begin_array(writer, key);
    for (size_t i = 0; i < names->count; i++)
        json_put_text(writer, NULL, names->items[i]);
    json_end_array(writer);
}

void json_put_labels(struct json_writer *writer, const char *key, const struct labels *labels)
{
    json_begin_object(writer, key);
    for (size_t i = 0; i < labels->count; i++)
        json_put_text(writer, labels->items[i].key, labels->items[i].value);
    json_end_object(writer);
}

static void put_node(struct json_writer *writer, const char *key, const cJSON *node)
{
    bool is_object = cJSON_IsObject(node);
    if (is_object || cJSON_IsArray(node)) {
        begin_container(writer, key, is_object ? "{" : "[");
        for (const cJSON *child = node->child; child; child = child->next)
            put_node(writer, child->string, child);
        end_container(writer, is_object ? "}" : "]");
    } else if (cJSON_IsNumber(node)) {
        json_put_number(writer, key, node->valuedouble);
    } else if (cJSON_IsBool(node)) {
        json_put_flag(writer, key, cJSON_IsTrue(node));
    } else {
        json_put_text(writer, key, cJSON_GetStringValue(node));
    }
}

void json_put_value(struct json_writer *writer, const char *key, struct json value)
{
    put_node(writer, key, value.node);
}

void json_offer_text(struct json_writer *writer, const char *key, const char *text)
{
    if (text)
        json_put_text(writer, key, text);
}

void json_offer_flag(struct json_writer *writer, const char *key, bool flag)
{
    if (flag)
        json_put_flag(writer, key, flag);
}

void json_offer_integer(struct json_writer *writer, const char *key, int64_t value)
{
    if (value)
        json_put_integer(writer, key, value);
}

void json_offer_time(struct json_writer *writer, const char *key, int64_t wall_ms)
{
    if (wall_ms && wall_ms != TIME_NEVER)
        json_put_time(writer, key, wall_ms);
}

void json_offer_names(struct json_writer *writer, const char *key, const struct names *names)
{
    if (names->count)
        json_put_names(writer, key, names);
}
