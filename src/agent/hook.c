/* A start is refused only on knowledge: the server's, or else what the host last had from it. */
#include "agent/hook.h"

#include <syslog.h>

#include "agent/books.h"
#include "agent/reporter.h"
#include "agent/vgpu.h"
#include "model/limits.h"
#include "model/text.h"
#include "system/clock.h"
#include "system/terminal.h"
#include "system/units.h"

enum {
    CALL_LIMIT_MS = 3000,
    FAILOVER_LIMIT_MS = 5000 /* for all of several servers */
};

struct start {
    const struct settings *settings;
    const char *owner;
    struct guest guest;
    struct books books;
};

/* A platform may drop what a hook says unless it fails, so the system's log gets it too. */
__attribute__((format(printf, 1, 2))) static void tell(const char *format, ...)
{
    char text[2 * STATUS_DETAIL_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    text_vappend(text, sizeof text, format, arguments);
    va_end(arguments);
    struct arena arena = {0};
    terminal_line(stderr, "berth-agent: %s", text);
    syslog(LOG_DAEMON | LOG_WARNING, "%s", terminal_escape(&arena, text));
    arena_clear(&arena);
}

static bool is_overdue(void *deadline_ms)
{
    return clock_now().monotonic_ms >= *(const int64_t *)deadline_ms;
}

static bool ask(struct start *start, struct status *status)
{
    int64_t deadline_ms = clock_now().monotonic_ms + FAILOVER_LIMIT_MS;
    struct client_config config = reporter_client_config(start->settings);
    config.timeout_ms = CALL_LIMIT_MS;
    config.should_stop = is_overdue;
    config.context = &deadline_ms;
    struct client *client = client_new(&config, status);
    bool done = client && books_ask_to_start(client, start->settings, start->owner, &start->guest,
                                             &start->books, status);
    client_free(client);
    struct status fault;
    if (done && !books_save(start->settings, &start->books, &fault))
        tell("the books cannot be kept for while berthd is away: %s", fault.detail);
    return done;
}

/* Leaves the books empty if there are none. */
static void recall(struct start *start, const struct status *why)
{
    struct status fault;
    arena_clear(&start->books.arena);
    if (books_load(start->settings, &start->books, &fault)) {
        int64_t age_ms = amount_max(clock_now().wall_ms - start->books.known_ms, 0);
        tell("berthd cannot be asked (%s), so %s is checked against the books of %s ago",
             why->detail, start->guest.name, units_duration_text(age_ms).text);
        return;
    }
    start->books.hold_count = 0;
    tell("berthd cannot be asked (%s) and no books are known (%s), so %s starts unchecked",
         why->detail, fault.detail, start->guest.name);
}

static void refuse(const struct start *start, const struct hold *rival)
{
    static const char *const remarks[ALLOCATION_STATE_COUNT] = {
        [ALLOCATION_RESERVED] = ", which is reserved",
        [ALLOCATION_ACTIVE] = "",
        [ALLOCATION_MOVING] = ", which is moving",
        [ALLOCATION_WAITING] = ", which waits for it",
        [ALLOCATION_QUEUED] = ""};
    const char *name = start->guest.name;
    bool is_foreign = rival->owner && !text_equal(rival->owner, start->owner);
    tell("%s may not start: it would take card %s of %s, which is booked for %s%s%s%s. Take that "
         "device out of %s, and get it another with \"berth vm attach\". If that allocation was "
         "made "
         "for this very guest, free it with \"berth release\" and record the guest with \"berth "
         "adopt\".",
         name, rival->grant.device_id, start->settings->name, rival->allocation,
         is_foreign ? " of " : "", is_foreign ? rival->owner : "", remarks[rival->state], name);
}

static bool admit(struct start *start, const struct status *settings_fault)
{
    struct status why;
    if (settings_fault || !ask(start, &why))
        recall(start, settings_fault ? settings_fault : &why);
    const struct hold *rival = books_find_rival(&start->books, start->owner, &start->guest);
    if (rival) {
        refuse(start, rival);
        return false;
    }
    for (size_t i = 0; i < start->books.conflict_count; i++)
        tell("%s: %s", start->books.conflicts[i].id, start->books.conflicts[i].detail);
    if (vgpu_make(start->settings, &start->books, start->owner, &start->guest, &why))
        return true;
    tell("%s may not start: %s", start->guest.name, why.detail);
    return false;
}

bool hook_admit(const struct hook_platform *platform, const char *const *arguments,
                const struct settings *settings, const struct status *settings_fault)
{
    struct start start = {.settings = settings, .owner = platform->name};
    struct guest *guest = &start.guest;
    struct arena arena = {0};
    struct status status;
    bool may_start = platform->read_guest(arguments, &settings->sources, &arena, guest, &status);
    if (!may_start)
        tell("the guest may not start, since its devices cannot be read: %s", status.detail);
    for (size_t i = 0; may_start && i < guest->unread.count; i++)
        tell("%s is not checked in full: %s", guest->name, guest->unread.items[i]);
    if (may_start && (guest->pci_addresses.count || guest->mdev_uuids.count || guest->vgpu_count ||
                      guest->possible_addresses.count))
        may_start = admit(&start, settings_fault);
    arena_clear(&start.books.arena);
    arena_clear(&arena);
    return may_start;
}
