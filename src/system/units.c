#include "system/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "model/limits.h"

enum {
    MOST_DIGITS = 18, /* which fit 63 bits */
    MIB = 1 << 20
};

/* `digits` / `divisor`, exactly. */
struct number {
    int64_t digits;
    int64_t divisor;
    char doubtful_mark; /* the "," or "." of a number such as 1,500, which has two readings */
    const char *rest;
};

struct unit {
    const char *name;
    int64_t size;
};

static const struct unit size_units[] = {
    {"B", 1},           {"K", 1 << 10},        {"Ki", 1 << 10},
    {"KiB", 1 << 10},   {"KB", 1000},          {"M", MIB},
    {"Mi", MIB},        {"MiB", MIB},          {"MB", 1000000},
    {"G", 1 << 30},     {"Gi", 1 << 30},       {"GiB", 1 << 30},
    {"GB", 1000000000}, {"T", 1LL << 40},      {"Ti", 1LL << 40},
    {"TiB", 1LL << 40}, {"TB", 1000000000000}, {NULL, 0},
};
static const struct unit cpu_units[] = {{"", 1000}, {"m", 1}, {"cores", 1000}, {NULL, 0}};
static const struct unit time_units[] = {
    {"ms", 1},           {"s", 1000},          {"sec", 1000},     {"m", 60000},
    {"min", 60000},      {"h", 3600000},       {"d", 86400000},   {"w", 604800000},
    {"second", 1000},    {"seconds", 1000},    {"minute", 60000}, {"minutes", 60000},
    {"hour", 3600000},   {"hours", 3600000},   {"day", 86400000}, {"days", 86400000},
    {"week", 604800000}, {"weeks", 604800000}, {NULL, 0},
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* The length of the mark at `text` if three digits follow it. */
static size_t group_mark(const char *text)
{
    static const char *const marks[] = {",", " ", "'", "_", "\u00A0", "\u202F", "\u2019"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        size_t length = strlen(marks[i]);
        if (strncmp(text, marks[i], length) == 0 && count_digits(text + length) == 3)
            return length;
    }
    return 0;
}

/* Too many digits leave the largest number, which every range refuses. */
static const char *take_digits(const char *at, struct number *number)
{
    for (; isdigit((unsigned char)*at); at++)
        if (__builtin_mul_overflow(number->digits, 10, &number->digits) ||
            __builtin_add_overflow(number->digits, *at - '0', &number->digits))
            number->digits = INT64_MAX;
    return at;
}

static bool scan_number(const char *text, struct number *number)
{
    text = skip_blanks(text);
    *number = (struct number){.divisor = 1};
    size_t lead = count_digits(text);
    bool may_group = lead >= 1 && lead <= 3 && *text != '0';
    const char *at = take_digits(text, number);
    while (may_group && group_mark(at))
        at = take_digits(at + group_mark(at), number);
    size_t decimals = *at == '.' || *at == ',' ? count_digits(at + 1) : 0;
    if (decimals > MOST_DIGITS || lead + decimals == 0)
        return false;
    if (decimals) {
        at = take_digits(at + 1, number);
        while (decimals--)
            number->divisor *= 10;
    }
    if (may_group && at == text + lead + 4 && (text[lead] == ',' || text[lead] == '.') &&
        count_digits(text + lead + 1) == 3)
        number->doubtful_mark = text[lead];
    number->rest = skip_blanks(at);
    return number->digits < INT64_MAX || number->divisor == 1;
}

/* Takes the word at `*text` if it is a unit, and returns its size; else 0. */
static int64_t take_unit(const struct unit *units, const char **text)
{
    size_t length = 0;
    while (isalpha((unsigned char)(*text)[length]))
        length++;
    for (; units->name; units++) {
        if (strlen(units->name) == length && strncasecmp(units->name, *text, length) == 0) {
            *text = skip_blanks(*text + length);
            return units->size;
        }
    }
    return 0;
}

static bool refuse(const char *text, const char *field, const char *fault, struct status *status)
{
    const char *past_digits = text + strspn(text, "0123456789.,");
    if (past_digits > text && toupper((unsigned char)*past_digits) == 'E' &&
        count_digits(past_digits + 1 + (past_digits[1] == '+')))
        fault = "has an exponent, with which a spreadsheet may have rounded it; write it out";
    return status_fail(status, STATUS_INVALID, "%s: \"%s\" %s", field, text, fault);
}

/* Nobody writes thousandths of the smallest unit, nor thousands of a larger one. */
static bool check_mark(const struct number *number, bool smallest_unit, const char *text,
                       const char *field, struct status *status)
{
    return number->doubtful_mark != (smallest_unit ? '.' : ',') ||
           refuse(text, field,
                  "is ambiguous: write thousands without a mark, and a fraction as 1.5", status);
}

/* The number times `size` / `per`, rounded up; INT64_MAX if it is more. */
static int64_t scale(const struct number *number, int64_t size, int64_t per)
{
    __int128 divisor = (__int128)number->divisor * per;
    __int128 result = ((__int128)number->digits * size + divisor - 1) / divisor;
    return number->digits == INT64_MAX || result > INT64_MAX ? INT64_MAX : (int64_t)result;
}

static bool deliver(int64_t amount, int64_t most, const char *text, const char *field,
                    int64_t *result, struct status *status)
{
    if (amount > most || amount == INT64_MAX)
        return refuse(text, field, "is too large", status);
    *result = amount;
    return true;
}

bool units_parse_integer(const char *text, int64_t least, int64_t most, const char *field,
                         int64_t *value, struct status *status)
{
    const char *start = skip_blanks(text);
    struct number number;
    bool scanned = scan_number(start + (*start == '-' || *start == '+'), &number) && !*number.rest;
    if (scanned && !check_mark(&number, true, text, field, status))
        return false;
    if (!scanned || number.digits % number.divisor)
        return refuse(text, field, "is not a whole number", status);
    int64_t whole = 0;
    if (!deliver(scale(&number, 1, 1), INT64_MAX, text, field, &whole, status))
        return false;
    whole = *start == '-' ? -whole : whole;
    if (!number_check(whole, least, most, field, status))
        return false;
    *value = whole;
    return true;
}

bool units_parse_decimal(const char *text, const char *field, double *value, struct status *status)
{
    struct number number;
    if (!scan_number(text, &number) || *number.rest || number.digits == INT64_MAX)
        return refuse(text, field, "is not a number such as 2 or 1.5", status);
    if (!check_mark(&number, false, text, field, status))
        return false;
    *value = (double)number.digits / (double)number.divisor;
    return true;
}

bool units_parse_mib(const char *text, const char *bare_unit, const char *field, int64_t *mib,
                     struct status *status)
{
    static const char fault[] = "is not a size such as 40GiB or 512MiB";
    struct number number;
    if (!scan_number(text, &number))
        return refuse(text, field, fault, status);
    if (!*number.rest && !bare_unit && number.digits)
        return refuse(text, field, "needs a unit, such as GiB or MiB", status);
    const char *unit = *number.rest ? number.rest : bare_unit ? bare_unit : "B";
    int64_t bytes = take_unit(size_units, &unit);
    if (!bytes || *unit)
        return refuse(text, field, fault, status);
    return check_mark(&number, bytes <= MIB, text, field, status) &&
           deliver(scale(&number, bytes, MIB), LIMIT_AMOUNT, text, field, mib, status);
}

bool units_parse_percent(const char *text, int64_t least, const char *field, int32_t *percent,
                         struct status *status)
{
    size_t length = strlen(text);
    char number[STATUS_DETAIL_SIZE] = "";
    if (length >= sizeof number)
        return refuse(text, field, "is not a whole number", status);
    memcpy(number, text, length - (length && text[length - 1] == '%'));
    int64_t value = 0;
    if (!units_parse_integer(number, least, 100, field, &value, status))
        return false;
    *percent = (int32_t)value;
    return true;
}

bool units_parse_share(const char *text, const char *field, int64_t *mib, int32_t *percent,
                       struct status *status)
{
    bool is_percent = strchr(text, '%') != NULL;
    if (is_percent ? !units_parse_percent(text, 1, field, percent, status)
                   : !units_parse_mib(text, NULL, field, mib, status))
        return false;
    *mib = is_percent ? 0 : *mib;
    *percent = is_percent ? *percent : 0;
    return true;
}

bool units_parse_cpu_milli(const char *text, const char *field, int64_t *cpu_milli,
                           struct status *status)
{
    struct number number;
    int64_t milli = scan_number(text, &number) ? take_unit(cpu_units, &number.rest) : 0;
    if (!milli || *number.rest)
        return refuse(text, field, "is not a number of cores such as 8, 0.5 or 500m", status);
    return check_mark(&number, milli == 1, text, field, status) &&
           deliver(scale(&number, milli, 1), LIMIT_AMOUNT, text, field, cpu_milli, status);
}

bool units_parse_duration_ms(const char *text, const char *field, int64_t *ms,
                             struct status *status)
{
    int64_t total = 0;
    const char *at = text;
    do {
        struct number number;
        int64_t unit_ms = 0;
        if (scan_number(at, &number))
            unit_ms = at == text && !*number.rest ? 1000 : take_unit(time_units, &number.rest);
        if (!unit_ms)
            return refuse(text, field, "is not a duration such as 90s, 5m or 2h", status);
        if (!check_mark(&number, unit_ms == 1, text, field, status))
            return false;
        if (__builtin_add_overflow(total, scale(&number, unit_ms, 1), &total))
            total = INT64_MAX;
        at = number.rest;
    } while (*at);
    return deliver(total, LIMIT_AMOUNT * 1000, text, field, ms, status);
}

bool units_parse_bool(const char *text, const char *field, bool *value, struct status *status)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (text_equal_nocase(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return refuse(text, field, "is neither yes nor no", status);
}

static bool parse_amount(const char *text, const struct field *field, const char *label,
                         int64_t *amount, struct status *status)
{
    switch (field->unit) {
    case UNIT_CPU_MILLI:
        return units_parse_cpu_milli(text, label, amount, status);
    case UNIT_MIB:
        return units_parse_mib(text, NULL, label, amount, status);
    case UNIT_SECONDS:
    case UNIT_MS:
        if (!units_parse_duration_ms(text, label, amount, status))
            return false;
        if (field->unit == UNIT_SECONDS)
            *amount = *amount / 1000 + (*amount % 1000 > 0);
        return true;
    default:
        return units_parse_integer(text, field->least, field_most(field), label, amount, status);
    }
}

bool units_parse_field(const char *text, const struct field *field, const char *label, void *record,
                       struct arena *arena, struct status *status)
{
    void *member = (char *)record + field->offset;
    union field_value value = {0};
    switch (field->type) {
    case FIELD_FLAG:
        return units_parse_bool(text, label, member, status);
    case FIELD_REAL: {
        bool is_negative = field->least < 0 && *text == '-' && strspn(text + 1, "0123456789.,");
        if (!units_parse_decimal(text + is_negative, label, &value.real, status))
            return false;
        value.real = is_negative ? 0 - value.real : value.real;
        break;
    }
    case FIELD_CHOICE:
        return text_choose(text, field->words, field->word_count, label, member, status);
    case FIELD_TEXT:
        value.text = arena_text(arena, text);
        break;
    default:
        if (!parse_amount(text, field, label, &value.optional.value, status))
            return false;
        value.optional.known = true;
    }
    field_set(field, record, value);
    return !arena->failed || status_no_memory(status);
}

void units_split_list(const char *text, const char *blanks, struct names *list, struct arena *arena)
{
    for (const char *item = text; *item; item += *item == ',') {
        item += strspn(item, blanks);
        size_t span = strcspn(item, ","), size = span;
        while (size && strchr(blanks, item[size - 1]))
            size--;
        const char *copy = size ? arena_format(arena, "%.*s", (int)size, item) : NULL;
        if (copy)
            names_add(list, arena, copy);
        item += span;
    }
}

struct number_text units_mib_text(int64_t mib)
{
    static const char *const names[] = {"MiB", "GiB", "TiB", "PiB"};
    size_t step = 0;
    while (step + 1 < COUNT_OF(names) && mib >> (10 * (step + 1)) > 0)
        step++;
    int64_t unit = INT64_C(1) << (10 * step);
    int64_t tenths = mib % unit * 10 / unit;
    struct number_text size = text_grouped(mib / unit);
    if (tenths)
        text_append(size.text, sizeof size.text, ".%" PRId64, tenths);
    text_append(size.text, sizeof size.text, " %s", names[step]);
    return size;
}

struct number_text units_duration_text(int64_t ms)
{
    static const struct unit steps[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}};
    size_t step = 0;
    while (step + 1 < COUNT_OF(steps) && ms < 2 * steps[step].size)
        step++;
    struct number_text duration;
    snprintf(duration.text, sizeof duration.text, "%" PRId64 "%s",
             ms > 0 ? ms / steps[step].size : 0, steps[step].name);
    return duration;
}
