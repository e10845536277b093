#ifndef BERTH_TESTS_WIRE_TAKE_TEXT_H
#define BERTH_TESTS_WIRE_TAKE_TEXT_H

#include "wire/json_writer.h"

/* As json_writer_text, but the caller frees it, and the writer is cleared. */
static inline char *take_text(struct json_writer *writer, struct status *status)
{
    char *text = json_writer_text(writer, status) ? writer->text : NULL;
    if (text)
        writer->text = NULL;
    json_writer_clear(writer);
    return text;
}

#endif
