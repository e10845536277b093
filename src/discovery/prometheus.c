#include "discovery/prometheus.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static char *skip_blanks(char *text)
{
    return text + strspn(text, " \t");
}

static char *skip_name(char *text)
{
    while (isalnum((unsigned char)*text) || *text == '_' || *text == ':')
        text++;
    return text;
}

/* Unescapes a value in place. Returns what follows its closing quote, or NULL. */
static char *read_quoted(char *text)
{
    char *to = text;
    for (; *text != '"'; text++) {
        bool is_escaped = *text == '\\';
        text += is_escaped;
        if (!*text)
            return NULL;
        *to++ = (char)(is_escaped && *text == 'n' ? '\n' : *text);
    }
    *to = '\0';
    return text + 1;
}

/* Returns what follows the closing brace, or NULL. */
static char *read_labels(char *text, struct sample *sample)
{
    while (*(text = skip_blanks(text)) != '}') {
        char *name = text;
        char *name_end = skip_name(name);
        char *equals = skip_blanks(name_end);
        if (name_end == name || *equals != '=')
            return NULL;
        char *quote = skip_blanks(equals + 1);
        text = *quote == '"' ? read_quoted(quote + 1) : NULL;
        if (!text)
            return NULL;
        *name_end = '\0';
        if (sample->label_count < LIMIT_LABELS) /* any further ones are a pod's own */
            sample->labels[sample->label_count++] = (struct label){name, quote + 1};
        text = skip_blanks(text);
        text += *text == ',';
    }
    return text + 1;
}

bool sample_parse(char *line, struct sample *sample, struct status *status)
{
    sample->name = NULL;
    sample->label_count = 0;
    line = skip_blanks(line);
    if (!*line || *line == '#')
        return true;
    char *name_end = skip_name(line);
    char *rest = skip_blanks(name_end);
    if (name_end == line || (rest == name_end && *rest && *rest != '{'))
        return status_fail(status, STATUS_INVALID, "is not a line of Prometheus metrics");
    rest = *rest == '{' ? read_labels(rest + 1, sample) : rest;
    if (!rest)
        return status_fail(status, STATUS_INVALID, "the labels are malformed or cut short");
    char *end;
    sample->value = strtod(rest, &end);
    if (end == rest || (*end && !isblank((unsigned char)*end)))
        return status_fail(status, STATUS_INVALID, "expected a metric's name and then a number");
    *name_end = '\0';
    sample->name = line;
    return true;
}

const char *sample_label(const struct sample *sample, const char *name)
{
    for (size_t i = 0; i < sample->label_count; i++)
        if (strcmp(sample->labels[i].key, name) == 0)
            return sample->labels[i].value;
    return NULL;
}
