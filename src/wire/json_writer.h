/* Writing JSON straight to text, with exact integers and always as valid UTF-8.
 *
 * A lack of memory is sticky: write everything and ask once. Each `key` is the member's name
 * within an object, and NULL within an array or at the top. */
#ifndef BERTH_WIRE_JSON_WRITER_H
#define BERTH_WIRE_JSON_WRITER_H

#include "wire/json.h"

/* Ready when zeroed. */
struct json_writer {
    char *text;
    size_t size;
    size_t capacity;
    int depth;
    bool follows; /* the next value needs a comma */
    bool failed;
    bool indents; /* set it first for a member on each line */
};

/* What was written, terminated, with its length in `writer->size`. NULL if memory ran out. The
 * writer keeps it. */
const char *json_writer_text(struct json_writer *writer, struct status *status);
/* Forgets the text and keeps the memory, for the next document. */
void json_writer_reset(struct json_writer *writer);
/* Frees the memory and leaves the writer zeroed. */
void json_writer_clear(struct json_writer *writer);

void json_begin_object(struct json_writer *writer, const char *key);
void json_end_object(struct json_writer *writer);
void json_begin_array(struct json_writer *writer, const char *key);
void json_end_array(struct json_writer *writer);

/* NULL, an unknown value and a number that is not finite are written as null. */
void json_put_null(struct json_writer *writer, const char *key);
void json_put_text(struct json_writer *writer, const char *key, const char *text);
void json_put_flag(struct json_writer *writer, const char *key, bool flag);
void json_put_integer(struct json_writer *writer, const char *key, int64_t value);
void json_put_number(struct json_writer *writer, const char *key, double value);
void json_put_reading(struct json_writer *writer, const char *key, struct reading reading);
void json_put_time(struct json_writer *writer, const char *key, int64_t wall_ms);
void json_put_names(struct json_writer *writer, const char *key, const struct names *names);
void json_put_labels(struct json_writer *writer, const char *key, const struct labels *labels);
/* A copy of a value that was read. */
void json_put_value(struct json_writer *writer, const char *key, struct json value);
/* Text that is JSON already. */
void json_put_raw(struct json_writer *writer, const char *key, const char *text, size_t size);

/* These leave the member out where it is NULL, 0, false, empty or TIME_NEVER. */
void json_offer_text(struct json_writer *writer, const char *key, const char *text);
void json_offer_flag(struct json_writer *writer, const char *key, bool flag);
void json_offer_integer(struct json_writer *writer, const char *key, int64_t value);
void json_offer_time(struct json_writer *writer, const char *key, int64_t wall_ms);
void json_offer_names(struct json_writer *writer, const char *key, const struct names *names);

#endif
