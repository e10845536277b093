/* A site's rules and chains. A rule may name any project, so none is shown to a project's token. */
#include "api/adapter.h"
#include "api/job.h"
#include "api/routes/effects.h"
#include "api/routes/routes.h"
#include "ledger/site_rules.h"
#include "wire/rule_json.h"

enum {
    ADMIT_OVERSEERS = ADMIT_UNBOUND | ADMIT_VIEWER
};

static void route_list_rules(struct exchange *exchange)
{
    struct json_writer *writer = &exchange->json;
    json_begin_object(writer, NULL);
    json_begin_array(writer, "rules");
    for (const struct site_rule *rule = NULL; (rule = fleet_next_rule(exchange->fleet, rule));)
        wire_write_rule(writer, NULL, rule);
    json_end_array(writer);
    json_begin_array(writer, "resources");
    for (const struct resource *resource = fleet_resource_after(exchange->fleet, NULL); resource;
         resource = fleet_resource_after(exchange->fleet, resource->name))
        wire_write_record(writer, NULL, &resource_record, resource, VIEW_SERVED);
    json_end_array(writer);
    json_end_object(writer);
    exchange_finish(exchange, true, 200);
}

/* It leaves the reply's object open, and gives the rule to the audit if there is one. */
static bool get_rule(struct exchange *exchange, struct audit *audit)
{
    const struct site_rule *rule = fleet_find_rule(exchange->fleet, exchange->name);
    if (!rule)
        return status_fail(&exchange->status, STATUS_NOT_FOUND, "there is no rule %s",
                           exchange->name);
    if (audit)
        audit_add(audit, rule);
    json_begin_object(&exchange->json, NULL);
    wire_write_fields(&exchange->json, &site_rule_record, rule, VIEW_SERVED);
    return true;
}

static void write_differences(struct json_writer *writer, const char *key,
                              const struct differences *differences)
{
    json_begin_object(writer, key);
    json_put_names(writer, "added", &differences->added);
    json_put_names(writer, "changed", &differences->changed);
    json_put_names(writer, "removed", &differences->removed);
    json_end_object(writer);
}

/* These two leave the reply's object open, and give an audit the rules that it is to try. With an
 * audit, they store nothing. */
static bool put_rule(struct exchange *exchange, struct audit *audit)
{
    struct site_rule rule;
    if (!wire_read_rule(exchange_body(exchange), exchange->name, &exchange->arena, &rule) ||
        !ledger_put_rule(exchange->ledger, &exchange->call, &rule, audit != NULL,
                         &exchange->status))
        return false;
    if (audit)
        audit_add(audit, &rule);
    json_begin_object(&exchange->json, NULL);
    wire_write_fields(&exchange->json, &site_rule_record, &rule, VIEW_SERVED);
    return true;
}

static bool put_site(struct exchange *exchange, struct audit *audit)
{
    struct site_document site;
    struct site_changes changes = {0};
    bool done = wire_read_site(exchange_body(exchange), &exchange->arena, &site) &&
                ledger_put_site(exchange->ledger, &exchange->call, &site, audit != NULL, &changes,
                                &exchange->status);
    for (size_t i = 0; done && audit && i < site.rule_count; i++)
        if (names_contain(&changes.rules.added, site.rules[i].name) ||
            names_contain(&changes.rules.changed, site.rules[i].name))
            audit_add(audit, &site.rules[i]);
    json_begin_object(&exchange->json, NULL);
    write_differences(&exchange->json, "rules", &changes.rules);
    write_differences(&exchange->json, "resources", &changes.resources);
    arena_clear(&changes.arena);
    return done;
}

static bool put(struct exchange *exchange, struct audit *audit)
{
    return (exchange->name ? put_rule : put_site)(exchange, audit);
}

struct dry_run {
    struct job job;
    struct audit *audit;
};

static enum job_progress begin_dry_run(struct job *job)
{
    struct exchange *exchange = job->exchange;
    struct audit *audit = ((struct dry_run *)job)->audit = audit_new(exchange->fleet, false);
    exchange->call.now = server_now(exchange->server);
    if (!audit)
        return job_next_if(status_no_memory(&exchange->status));
    return job_next_if(
        (text_equal(exchange->route->method, "GET") ? get_rule : put)(exchange, audit));
}

static enum job_progress try_next(struct job *job)
{
    return audit_step(((struct dry_run *)job)->audit) ? JOB_AGAIN : JOB_NEXT;
}

static void end_dry_run(struct job *job, bool succeeded)
{
    struct exchange *exchange = job->exchange;
    struct audit *audit = ((struct dry_run *)job)->audit;
    struct effects effects = {0};
    succeeded = succeeded && audit_effects(audit, &effects, &exchange->status);
    if (succeeded) {
        if (!exchange->name)
            json_begin_array(&exchange->json, "effects");
        for (size_t i = 0; i < effects.count; i++)
            effect_write(&exchange->json, exchange->name ? "effect" : NULL, &effects.items[i]);
        if (!exchange->name)
            json_end_array(&exchange->json);
        json_end_object(&exchange->json);
    }
    audit_free(audit);
    exchange_finish(exchange, succeeded, 200);
}

static void route_get_rule(struct exchange *exchange)
{
    static const struct job_type effect = {sizeof(struct dry_run),
                                           {{.run = begin_dry_run}, {.run = try_next}},
                                           end_dry_run,
                                           .gives_way = true};
    bool with_effect = false;
    bool ok = exchange_query_flag(exchange, "effect", &with_effect);
    if (ok && with_effect) {
        job_submit(exchange, &effect);
        return;
    }
    ok = ok && get_rule(exchange, NULL);
    if (ok)
        json_end_object(&exchange->json);
    exchange_finish(exchange, ok, 200);
}

static void route_put(struct exchange *exchange)
{
    static const struct job_type dry_run = {
        sizeof(struct dry_run), {{.run = begin_dry_run}, {.run = try_next}}, .end = end_dry_run};
    bool is_dry = false,
         is_new = exchange->name && !fleet_find_rule(exchange->fleet, exchange->name);
    bool ok = exchange_query_flag(exchange, "dry_run", &is_dry);
    if (ok && is_dry) {
        job_submit(exchange, &dry_run);
        return;
    }
    ok = ok && put(exchange, NULL);
    if (ok)
        json_end_object(&exchange->json);
    exchange_finish(exchange, ok, is_new ? 201 : 200);
}

static void route_delete_rule(struct exchange *exchange)
{
    bool ok =
        ledger_remove_rule(exchange->ledger, &exchange->call, exchange->name, &exchange->status);
    exchange_finish(exchange, ok, 204);
}

static bool write_chain(struct exchange *exchange, const char *name)
{
    struct json_writer *writer = &exchange->json;
    struct arena arena = {0};
    struct site_steps steps = site_list_chain(exchange->fleet, name, &arena);
    json_begin_object(writer, NULL);
    json_put_text(writer, "name", name);
    json_begin_array(writer, "rules");
    for (size_t i = 0; !arena.failed && i < steps.count; i++) {
        json_begin_object(writer, NULL);
        json_put_text(writer, "name", steps.items[i].name);
        json_put_text(writer, "kind", site_kind_name(steps.items[i].kind));
        json_put_flag(writer, "built_in", !steps.items[i].rule);
        json_end_object(writer);
    }
    json_end_array(writer);
    json_end_object(writer);
    bool had_memory = !arena.failed;
    arena_clear(&arena);
    return had_memory || status_no_memory(&exchange->status);
}

static void route_list_chains(struct exchange *exchange)
{
    struct names chains = {0};
    json_begin_object(&exchange->json, NULL);
    json_begin_array(&exchange->json, "chains");
    bool ok = chains_list(exchange->fleet, &exchange->arena, &chains, &exchange->status) &&
              write_chain(exchange, DEFAULT_CHAIN);
    for (size_t i = 0; ok && i < chains.count; i++)
        ok = write_chain(exchange, chains.items[i]);
    json_end_array(&exchange->json);
    json_end_object(&exchange->json);
    exchange_finish(exchange, ok, 200);
}

static void route_get_chain(struct exchange *exchange)
{
    const char *name = exchange->name;
    struct names chains = {0};
    bool ok =
        chains_list(exchange->fleet, &exchange->arena, &chains, &exchange->status) &&
        (text_equal(name, DEFAULT_CHAIN) || names_contain(&chains, name) ||
         status_fail(&exchange->status, STATUS_NOT_FOUND, "no rule belongs to a chain %s", name)) &&
        write_chain(exchange, name);
    exchange_finish(exchange, ok, 200);
}

const struct route rule_routes[] = {
    {"GET", "/v1/rules", route_list_rules, .admits = ADMIT_OVERSEERS},
    {"PUT", "/v1/rules", route_put, ADMIT_ADMIN, BODY_DOCUMENT, .query = "dry_run"},
    {"GET", "/v1/rules/{name}", route_get_rule, ADMIT_OVERSEERS, .query = "effect"},
    {"PUT", "/v1/rules/{name}", route_put, ADMIT_ADMIN, BODY_DOCUMENT, .query = "dry_run"},
    {"DELETE", "/v1/rules/{name}", route_delete_rule, .admits = ADMIT_ADMIN},
    {"GET", "/v1/chains", route_list_chains, .admits = ADMIT_OVERSEERS},
    {"GET", "/v1/chains/{name}", route_get_chain, .admits = ADMIT_OVERSEERS},
    {0},
};
