/* One line of Prometheus's text format: `name{label="value",...} number [timestamp]`. */
#ifndef BERTH_DISCOVERY_PROMETHEUS_H
#define BERTH_DISCOVERY_PROMETHEUS_H

#include "model/limits.h"
#include "model/values.h"

struct sample {
    const char *name; /* NULL for a comment or an empty line */
    struct label labels[LIMIT_LABELS];
    size_t label_count;
    double value; /* may be NaN or infinite */
};

/* Changes the line, and points into it. */
bool sample_parse(char *line, struct sample *sample, struct status *status);

/* NULL if it has no such label. */
const char *sample_label(const struct sample *sample, const char *name);

#endif
