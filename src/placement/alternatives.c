/* Tries a request with one field at a time lowered or left out. */
#include "placement/prospect.h"
#include "placement/time/soonest.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR
};

/* The longest lease that fits shrinks by the second, so only a round one is worth offering. */
static const int32_t round_leases[] = {
    MINUTE,   5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE, 45 * MINUTE, HOUR,
    2 * HOUR, 3 * HOUR,   4 * HOUR,    6 * HOUR,    8 * HOUR,    12 * HOUR,   DAY,
    2 * DAY,  3 * DAY,    7 * DAY,     14 * DAY,    30 * DAY};

/* An amount is lowered, and any other field is left out. */
static const struct knob {
    const struct record_type *type;
    const char *field;
    const char *before, *after; /* the amount, or the example of what it would get */
} knobs[] = {
    {&request_record, "lease_seconds", "a lease of ", ""},
    {&entry_record, "models", "any model", ""},
    {&request_record, "zone", "any zone", ""},
    {&request_record, "hosts", "any host", ""},
    {&request_record, "labels.require", "a host without those labels", ""},
    {&request_record, "locality", "cards anywhere in a host", ""},
    {&request_record, "instances", "", " instance"},
    {&entry_record, "count", "", " card"},
    {&entry_record, "min_memory_mib", "cards of at least ", ""},
    {&entry_record, "memory_mib", "a share of ", ""},
    {&entry_record, "memory_percent", "a share of ", "% of a card's memory"},
    {&entry_record, "cores_percent", "a share of ", "% of a card's cores"},
    {&request_record, "cpu_milli", "", " CPU core"},
    {&request_record, "memory_mib", "", " of host memory"},
};

struct trial {
    struct placer *placer;
    const struct request *request;
    bool may_wait;
    const struct knob *knob;
    struct field field;
    size_t entry;
    struct alternative best;          /* without a request until one fits */
    char example[STATUS_DETAIL_SIZE]; /* of where that one would go */
};

static void *record_of(const struct trial *trial, const struct request *request)
{
    return trial->knob->type == &entry_record ? &request->entries[trial->entry] : (void *)request;
}

static bool turns(const struct trial *trial, const char *field)
{
    return text_equal(trial->knob->field, field);
}

static void note_example(struct trial *trial, const struct placement *placement)
{
    const struct host *host = fleet_find_host(trial->placer->fleet, placement->host_name);
    const char *example = turns(trial, "zone") ? host->zone : host->name;
    for (size_t i = 0; turns(trial, "models") && i < placement->grant_count; i++)
        if ((size_t)placement->grants[i].entry == trial->entry)
            example = host_find_device(host, placement->grants[i].device_id)->model;
    trial->example[0] = '\0';
    if (example)
        text_append(trial->example, sizeof trial->example, ", such as %s", example);
}

/* Keeps the changed request if it fits. */
static bool try_value(struct trial *trial, union field_value value)
{
    struct request *changed = request_clone(trial->request);
    if (!changed)
        return false;
    field_set(&trial->field, record_of(trial, changed), value);
    struct arena arena = {0};
    struct placements placements = {0};
    struct status status;
    bool fits =
        request_prepare(changed, &status) &&
        (trial->may_wait ? soonest_on_open_hosts(trial->placer, changed, &status)
                         : placer_decide(trial->placer, changed, &arena, &placements, &status));
    if (fits && placements.count)
        note_example(trial, placements.items);
    arena_clear(&arena);
    request_free(fits ? trial->best.request : changed);
    trial->best.request = fits ? changed : trial->best.request;
    return fits;
}

/* The amounts below the one asked for, as rungs from 1 to `count`. */
struct ladder {
    int64_t count;
    int64_t step; /* 0 for leases */
};

static struct ladder ladder_below(const struct field *field, int64_t asked)
{
    struct ladder ladder = {0};
    if (field->unit == UNIT_SECONDS) {
        while (ladder.count < (int64_t)COUNT_OF(round_leases) &&
               (!asked || round_leases[ladder.count] < asked))
            ladder.count++;
        return ladder;
    }
    int64_t whole = field->unit == UNIT_MIB ? 1024 : field->unit == UNIT_CPU_MILLI ? 1000 : 1;
    return (struct ladder){(asked - 1) / whole, whole};
}

static int64_t rung(struct ladder ladder, int64_t number)
{
    return ladder.step ? number * ladder.step : round_leases[number - 1];
}

static struct number_text amount_text(const struct field *field, int64_t amount)
{
    struct number_text text = {""};
    if (field->unit == UNIT_SECONDS)
        return text_duration(amount);
    if (field->unit == UNIT_CPU_MILLI)
        return text_thousandths(amount);
    if (field->unit != UNIT_MIB)
        return text_grouped(amount);
    text_append(text.text, sizeof text.text, "%s %s",
                text_grouped(amount % 1024 ? amount : amount / 1024).text,
                amount % 1024 ? "MiB" : "GiB");
    return text;
}

static void say_lower(struct trial *trial, int64_t amount, int64_t asked)
{
    const struct knob *knob = trial->knob;
    const struct number_text shown = amount_text(&trial->field, amount);
    const struct entry *entry = turns(trial, "count") ? record_of(trial, trial->request) : NULL;
    bool is_counted = !*knob->before && trial->field.unit != UNIT_MIB;
    char *text = trial->best.text;
    text_append(text, STATUS_DETAIL_SIZE, "%s%s", knob->before, shown.text);
    if (entry && !entry->is_gpu)
        text_append(text, STATUS_DETAIL_SIZE, " %s device", entry->type);
    else
        text_append(text, STATUS_DETAIL_SIZE, "%s", knob->after);
    text_append(text, STATUS_DETAIL_SIZE, "%s",
                is_counted && !text_equal(shown.text, "1") ? "s" : "");
    if (asked)
        text_append(text, STATUS_DETAIL_SIZE, " instead of %s%s",
                    amount_text(&trial->field, asked).text, *knob->after == '%' ? "%" : "");
}

/* Most fields are not what is wrong, and the lowest rung shows that in one try. */
static void lower(struct trial *trial, int64_t asked)
{
    const struct ladder ladder = ladder_below(&trial->field, asked);
    int64_t fitting = 0, failing = ladder.count + 1;
    while (failing - fitting > 1) {
        int64_t number = fitting ? fitting + (failing - fitting) / 2 : 1;
        if (try_value(trial, (union field_value){.integer = rung(ladder, number)}))
            fitting = number;
        else
            failing = number;
    }
    if (fitting)
        say_lower(trial, rung(ladder, fitting), asked);
}

static void turn_knob(struct trial *trial)
{
    const struct field *field = &trial->field;
    const union field_value asked = field_get(field, record_of(trial, trial->request));
    if (field->type == FIELD_INT32 || field->type == FIELD_INT64)
        lower(trial, asked.integer);
    else if (!field_value_is_default(field, asked) && try_value(trial, field_get(field, NULL)))
        text_append(trial->best.text, sizeof trial->best.text, "%s%s", trial->knob->before,
                    trial->example);
}

void alternatives_find(struct placer *placer, const struct request *request, bool may_wait,
                       struct alternatives *found)
{
    placer_begin_request(placer);
    for (const struct knob *knob = knobs; knob < knobs + COUNT_OF(knobs); knob++) {
        size_t count = knob->type == &entry_record ? request->entry_count : 1;
        for (size_t i = 0; i < count && found->count < ALTERNATIVE_LIMIT; i++) {
            struct trial trial = {placer, request, may_wait, knob, .entry = i};
            if (record_find(knob->type, knob->field, &trial.field))
                turn_knob(&trial);
            if (trial.best.request)
                found->items[found->count++] = trial.best;
        }
    }
    placer_end_request(placer);
}

void alternatives_clear(struct alternatives *alternatives)
{
    while (alternatives->count)
        request_free(alternatives->items[--alternatives->count].request);
}
