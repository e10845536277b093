#include "ledger/time/usage.h"

#include <string.h>

#include "ledger/allocations/waiting.h"
#include "ledger/time/metering.h"
#include "ledger/transaction.h"
#include "model/card_part.h"
#include "model/sorted.h"
#include "model/text.h"

enum {
    PAGE_ROWS_READ = 10000,
    PAGE_MOST_ROWS = 2000 /* each is put in its place in an array */
};

/* Neighbouring grants of one model come as one holding. A destination and a waiting allocation are
 * not in use yet. */
static bool each_holding(const struct transaction *tx, const struct allocation *allocation,
                         holding_visitor *visit, void *context)
{
    if (allocation->state == ALLOCATION_WAITING)
        return true;
    const char *project = allocation->request->project;
    int64_t since_ms = metering_held_since(tx->ledger, tx->call->now, allocation);
    struct holding holding = {project ? project : "", allocation->id,
                              .since_ms = since_ms > 0 ? since_ms : 0};
    for (size_t i = 0; i < allocation->placements.count; i++) {
        const struct placement *placement = &allocation->placements.items[i];
        for (size_t j = 0; j < placement->grant_count; j++) {
            const struct device *device = placement->grants[j].device;
            const char *model = card_part_model(device);
            if (!device->is_metered)
                continue;
            if (holding.model && !text_equal(holding.model, model)) {
                if (!visit(context, &holding))
                    return false;
                holding.cards = 0;
            }
            holding.model = model;
            holding.cards += card_part_of_grant(&placement->grants[j], device);
        }
    }
    return !holding.model || visit(context, &holding);
}

static bool each_in_fleet(const struct transaction *tx, const char *project, holding_visitor *visit,
                          void *context)
{
    for (const struct allocation *allocation = fleet_allocation_after(tx->fleet, NULL); allocation;
         allocation = fleet_next_allocation(allocation)) {
        const char *own = allocation->request->project;
        if ((!project || text_equal(project, own ? own : "")) &&
            !each_holding(tx, allocation, visit, context))
            return status_no_memory(tx->status);
    }
    return true;
}

bool ledger_read_holdings(struct ledger *ledger, const struct call *call, const char *project,
                          holding_visitor *visit, void *context, struct status *status)
{
    struct transaction tx;
    return transaction_begin_reading(&tx, ledger, call, status) &&
           each_in_fleet(&tx, project, visit, context);
}

static bool book_holding(void *context, const struct holding *holding)
{
    struct transaction *tx = context;
    int64_t now_ms = tx->call->now.wall_ms;
    for (int64_t from_ms = holding->since_ms; from_ms < now_ms;) {
        int64_t day = from_ms / MS_PER_DAY;
        int64_t to_ms = (day + 1) * MS_PER_DAY < now_ms ? (day + 1) * MS_PER_DAY : now_ms;
        struct usage usage = {holding->project, holding->model, day,
                              holding->cards * (double)(to_ms - from_ms) / 1000,
                              holding->allocation};
        if (!transaction_add_usage(tx, &usage))
            return false;
        from_ms = to_ms;
    }
    return true;
}

bool usage_book(struct transaction *tx, const struct allocation *allocation)
{
    return each_holding(tx, allocation, book_holding, tx);
}

/* A call that has waited may be older than the last booking. */
int64_t usage_booked_until(const struct transaction *tx, const struct allocation *before)
{
    int64_t now_ms = metering_now(tx->ledger, tx->call->now);
    return before && before->held_since_ms > now_ms ? before->held_since_ms : now_ms;
}

static bool will_count_differently(const struct placement *tenant, const void *host)
{
    if (tenant->is_destination || tenant->allocation->state == ALLOCATION_WAITING)
        return false;
    for (size_t i = 0; i < tenant->grant_count; i++) {
        const struct grant *grant = &tenant->grants[i];
        const struct device *device = host_find_device(host, grant->device_id);
        if (card_part_of_grant(grant, device) != card_part_of_grant(grant, grant->device) ||
            !text_equal(card_part_model(device), card_part_model(grant->device)))
            return true;
    }
    return false;
}

/* Nothing that a client sees changes, so the generation stays. */
static bool settle(struct transaction *tx, struct allocation *before)
{
    if (!usage_book(tx, before))
        return false;
    struct allocation *after = allocation_clone(before);
    if (!after)
        return status_no_memory(tx->status);
    after->held_since_ms = usage_booked_until(tx, before);
    after->deadline_ms = before->deadline_ms;
    return transaction_swap(tx, &allocation_record, before, after);
}

bool usage_settle(struct transaction *tx, const struct host *old, const struct host *host)
{
    struct arena arena = {0};
    struct names ids = {0};
    bool done = tenants_collect(tx, old, will_count_differently, host, &arena, &ids);
    for (size_t i = 0; done && i < ids.count; i++)
        done = settle(tx, fleet_find_allocation(tx->fleet, ids.items[i]));
    arena_clear(&arena);
    return done;
}

struct tally {
    struct usage_report *report;
    const char *project; /* NULL for all */
    int64_t first_day, last_day;
    int64_t from_ms, to_ms; /* the same days, up to now */

    /* Only for a page by allocation. */
    const struct usage_page *page;
    size_t most_rows_held; /* so that a page which is cut back does not grow its array again */
    size_t rows_read;
    struct usage_key last_read, last_whole; /* of the stored rows */
};

static int compare_keys(struct usage_key a, struct usage_key b)
{
    int order = strcmp(a.project, b.project);
    return order ? order : strcmp(a.allocation, b.allocation);
}

static struct usage_key key_of(const struct card_hours *row)
{
    return (struct usage_key){row->project, row->allocation};
}

static int compare_rows(const void *left, const void *right)
{
    const struct card_hours *a = left;
    const struct card_hours *b = right;
    int order = compare_keys(key_of(a), key_of(b));
    return order ? order : strcmp(a->model, b->model);
}

static bool is_on_page(const struct tally *tally, struct usage_key key)
{
    const struct usage_key after = tally->page->after, last = tally->report->next;
    return (!after.project || compare_keys(key, after) > 0) &&
           (!last.project || compare_keys(key, last) <= 0);
}

/* Leaves the last allocation to the next page, unless it is the only one. */
static void shorten_page(struct usage_report *report)
{
    const struct usage_key last = key_of(&report->rows[report->count - 1]);
    size_t count = report->count;
    while (count > 0 && compare_keys(key_of(&report->rows[count - 1]), last) == 0)
        count--;
    if (count == 0)
        return;
    report->count = count;
    report->next = key_of(&report->rows[count - 1]);
}

static bool add_usage(struct tally *tally, const struct usage *usage)
{
    struct usage_report *report = tally->report;
    struct card_hours row = {usage->project, usage->model, usage->card_seconds / 3600,
                             tally->page ? usage->allocation : ""};
    if ((tally->project && !text_equal(tally->project, usage->project)) ||
        (tally->page && !is_on_page(tally, key_of(&row))))
        return true;
    size_t at = sorted_lower_bound(&row, report->rows, report->count, sizeof row, compare_rows);
    if (at < report->count && compare_rows(&report->rows[at], &row) == 0) {
        report->rows[at].hours += row.hours;
        return true;
    }
    row.project = arena_text(&report->arena, row.project);
    row.model = arena_text(&report->arena, row.model);
    row.allocation = arena_text(&report->arena, row.allocation);
    struct card_hours *rows =
        report->count < tally->most_rows_held
            ? report->rows
            : arena_grow(&report->arena, report->rows, report->count, sizeof row);
    if (report->arena.failed)
        return false;
    memmove(&rows[at + 1], &rows[at], (report->count++ - at) * sizeof row);
    rows[at] = row;
    report->rows = rows;
    if (report->count > tally->most_rows_held)
        tally->most_rows_held = report->count;
    if (tally->page &&
        report->count > (size_t)amount_min((int64_t)tally->page->limit, PAGE_MOST_ROWS))
        shorten_page(report);
    return true;
}

static bool add_day(void *context, const struct usage *usage)
{
    struct tally *tally = context;
    return usage->day < tally->first_day || usage->day > tally->last_day || add_usage(tally, usage);
}

static bool add_holding(void *context, const struct holding *holding)
{
    struct tally *tally = context;
    int64_t from_ms = holding->since_ms > tally->from_ms ? holding->since_ms : tally->from_ms;
    struct usage usage = {holding->project, holding->model,
                          .card_seconds = holding->cards * (double)(tally->to_ms - from_ms) / 1000,
                          .allocation = holding->allocation};
    return from_ms >= tally->to_ms || add_usage(tally, &usage);
}

static bool add_unstored(const struct transaction *tx, struct tally *tally)
{
    const struct ledger *ledger = tx->ledger;
    for (size_t i = 0; i < ledger->journal.count; i++) {
        const struct change *change = &ledger->journal.changes[i];
        if (change->type == &usage_record && !add_day(tally, change->after))
            return status_no_memory(tx->status);
    }
    return each_in_fleet(tx, tally->project, add_holding, tally);
}

static bool begin_tally(struct transaction *tx, struct ledger *ledger, const struct call *call,
                        struct tally *tally, struct status *status)
{
    if (!transaction_begin_reading(tx, ledger, call, status))
        return false;
    if (tally->first_day > tally->last_day)
        return status_fail(status, STATUS_INVALID, "from: is later than to");
    int64_t now_ms = tally->to_ms = call->now.wall_ms, today = now_ms / MS_PER_DAY;
    if (tally->first_day > 0)
        tally->from_ms = tally->first_day > today ? now_ms : tally->first_day * MS_PER_DAY;
    if (tally->last_day < today)
        tally->to_ms = tally->last_day < 0 ? 0 : (tally->last_day + 1) * MS_PER_DAY;
    return true;
}

bool ledger_read_usage(struct ledger *ledger, const struct call *call, int64_t first_day,
                       int64_t last_day, struct usage_report *report, struct status *status)
{
    struct transaction tx;
    struct tally tally = {report, call->project, first_day, .last_day = last_day};
    return begin_tally(&tx, ledger, call, &tally, status) &&
           store_read_usage(ledger->store, call->project, first_day, last_day, add_day, &tally,
                            status) &&
           add_unstored(&tx, &tally);
}

/* If the store has more rows than are read, those of the last allocation may not be all. */
static bool add_stored(void *context, const struct usage *usage)
{
    struct tally *tally = context;
    struct usage_report *report = tally->report;
    struct usage_key key = {usage->project, usage->allocation};
    if (!tally->last_read.project || compare_keys(key, tally->last_read) != 0) {
        tally->last_whole = tally->last_read;
        tally->last_read = (struct usage_key){arena_text(&report->arena, key.project),
                                              arena_text(&report->arena, key.allocation)};
    }
    if (report->arena.failed || !add_day(tally, usage))
        return false;
    if (++tally->rows_read < PAGE_ROWS_READ || report->next.project)
        return true;
    report->next = tally->last_whole.project ? tally->last_whole : tally->last_read;
    while (report->count && !is_on_page(tally, key_of(&report->rows[report->count - 1])))
        report->count--;
    return true;
}

bool ledger_read_allocation_usage(struct ledger *ledger, const struct call *call,
                                  const struct usage_page *page, struct usage_report *report,
                                  struct status *status)
{
    struct transaction tx;
    const char *project = call->project ? call->project : page->project;
    struct tally tally = {report, project, page->first_day, page->last_day, .page = page};
    struct usage_key after = {project ? project : "", ""};
    if (page->after.project && (!project || text_equal(project, page->after.project)))
        after = page->after;
    return begin_tally(&tx, ledger, call, &tally, status) &&
           store_read_allocation_usage(ledger->store, after, project != NULL, PAGE_ROWS_READ,
                                       add_stored, &tally, status) &&
           add_unstored(&tx, &tally);
}
