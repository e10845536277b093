/* Changes each field of each record in turn. What a document shows is the independent witness of
 * what a digest must cover. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/fields.h"
#include "support/suite.h"
#include "take_text.h"
#include "wire/record_json.h"

enum {
    ATTEMPTS = 8,
    DOCUMENT_SIZE = 8192
};

/* How the API reads, checks and frees one type of record. */
struct subject {
    const struct record_type *type;
    const char *fixture;
    enum view view; /* in which it reads back */
    void *(*read)(struct json value);
    bool (*prepare)(void *record, struct status *status);
};

static void *read_request(struct json value)
{
    return wire_read_request(value);
}

static bool prepare_request(void *record, struct status *status)
{
    return request_prepare(record, status);
}

static void *read_host(struct json value)
{
    return wire_read_host(value, NULL);
}

static bool prepare_host(void *record, struct status *status)
{
    return host_prepare(record, status);
}

static void *read_quota(struct json value)
{
    return wire_read_quota(value, json_text(json_get(value, "project")));
}

static bool prepare_quota(void *record, struct status *status)
{
    return quota_prepare(record, status);
}

static const struct subject requests = {&request_record, "request", VIEW_GIVEN, read_request,
                                        prepare_request};
static const struct subject hosts = {&host_record, "host", VIEW_GIVEN, read_host, prepare_host};
static const struct subject quotas = {&quota_record, "quota", VIEW_SERVED, read_quota,
                                      prepare_quota};

static void *parse(const struct subject *subject, const char *text)
{
    struct status status = {0};
    struct json_document document;
    void *record = subject->read(json_parse(&document, text, strlen(text), JSON_STRICT, &status));
    json_close(&document);
    CHECK_TEXT(status.detail, "");
    REQUIRE(record);
    return record;
}

static void *sample(const struct subject *subject)
{
    char path[1024], text[DOCUMENT_SIZE] = "";
    snprintf(path, sizeof path, FIXTURES "/wire/%s.json", subject->fixture);
    FILE *file = fopen(path, "r");
    REQUIRE(file);
    CHECK(fread(text, 1, sizeof text - 1, file) > 0);
    fclose(file);
    void *record = parse(subject, text);
    if (subject == &requests) { /* the file is also sent to servers that have neither */
        request_set_use(record, "watts", 700);
        struct entry *entry = request_add_entry(record);
        REQUIRE(entry);
        entry->sharing = SHARING_VGPU;
        entry->vgpu_profile = "A10-4Q";
    }
    return record;
}

static char *text_of(const struct subject *subject, const void *record, enum view view)
{
    struct json_writer writer = {0};
    struct status status;
    wire_write_record(&writer, NULL, subject->type, record, view);
    char *text = take_text(&writer, &status);
    REQUIRE(text);
    return text;
}

static bool show_alike(const struct subject *subject, const void *a, const void *b, enum view view)
{
    char *of_a = text_of(subject, a, view), *of_b = text_of(subject, b, view);
    bool alike = strcmp(of_a, of_b) == 0;
    free(of_a);
    free(of_b);
    return alike;
}

static bool digest_alike(const struct subject *subject, const void *a, const void *b)
{
    return digest_equal(record_digest(subject->type, a), record_digest(subject->type, b));
}

#define EXPECT(condition) suite_check(condition, place->path, __FILE__, __LINE__)

static void check_change(const struct subject *subject, const void *original, const void *changed,
                         const struct field_place *place)
{
    bool is_hidden = place->traits & (FIELD_HIDDEN | FIELD_IF_ASKED);
    bool is_transient =
        is_hidden ? place->traits & FIELD_TRANSIENT : strstr(place->path, ".telemetry.") != NULL;
    EXPECT(is_hidden || !show_alike(subject, original, changed, VIEW_SERVED));
    EXPECT(digest_alike(subject, original, changed) == is_transient);

    void *clone = record_clone(subject->type, changed);
    struct status status;
    REQUIRE(clone && subject->prepare(clone, &status));
    struct field_place in_clone;
    EXPECT(digest_alike(subject, changed, clone) &&
           show_alike(subject, changed, clone, VIEW_SERVED));
    for (size_t i = 0; field_place_at(subject->type, clone, i, &in_clone); i++)
        if (strcmp(in_clone.path, place->path) == 0 && place->field->type == FIELD_TEXT)
            EXPECT(field_get(place->field, in_clone.record).text !=
                   field_get(place->field, place->record).text);
    record_free(subject->type, clone);

    /* A device that is marked missing is left out on purpose. */
    bool is_given = !is_hidden && (subject->view == VIEW_SERVED || !(place->traits & FIELD_KEPT));
    if (!is_given || text_equal(place->field->name, "missing"))
        return;
    char *text = text_of(subject, changed, subject->view);
    void *read_back = parse(subject, text);
    EXPECT(digest_alike(subject, changed, read_back) &&
           show_alike(subject, changed, read_back, VIEW_SERVED));
    record_free(subject->type, read_back);
    free(text);
}

/* Makes the change that the field's own check would refuse from any made-up text. */
static void change(const struct field_place *place, int attempt, struct arena *arena)
{
    static const char *const texts[] = {"0000:09:00.0", "h100_sxm", "GPU-a", "vgpu-1"};
    const struct field *field = place->field;
    if (attempt < ATTEMPTS - (int)COUNT_OF(texts) ||
        (field->type != FIELD_TEXT && field->type != FIELD_NAMES)) {
        field_change(field, place->record, attempt, arena);
        return;
    }
    const char *text = arena_text(arena, texts[ATTEMPTS - 1 - attempt]);
    union field_value value = {.text = text};
    if (field->type == FIELD_NAMES) {
        value.names = (struct names){0};
        names_add(&value.names, arena, text);
    }
    field_set(field, place->record, value);
}

/* "devices[1].id" becomes "devices.id". */
static const char *row_of(const char *path, struct arena *arena)
{
    char row[FIELD_PATH_SIZE] = "";
    for (const char *at = path; *at; at += *at == '[' ? strcspn(at, "]") + 1 : 1)
        if (*at != '[')
            text_append(row, sizeof row, "%c", *at);
    return arena_text(arena, row);
}

static void change_each_field(const struct subject *subject)
{
    void *original = sample(subject);
    struct arena arena = {0};
    struct names rows = {0}, tried = {0};
    struct field_place place, before;
    for (size_t i = 0; field_place_at(subject->type, original, i, &before); i++) {
        names_add(&rows, &arena, row_of(before.path, &arena));
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            void *changed = sample(subject);
            struct digest was = {0}, is = {0};
            struct status status;
            REQUIRE(field_place_at(subject->type, changed, i, &place));
            change(&place, attempt, record_arena(subject->type, changed));
            field_digest(&was, before.field, before.record);
            field_digest(&is, place.field, place.record);
            bool is_new_value = attempt < 2 || !digest_equal(was, is);
            if (is_new_value && subject->prepare(changed, &status)) {
                check_change(subject, original, changed, &place);
                names_add(&tried, &arena, row_of(place.path, &arena));
            }
            record_free(subject->type, changed);
        }
    }
    for (size_t i = 0; i < rows.count; i++)
        suite_check(names_contain_unsettled(&tried, rows.items[i]), rows.items[i], __FILE__,
                    __LINE__);
    CHECK(rows.count >= subject->type->field_count / 2);
    arena_clear(&arena);
    record_free(subject->type, original);
}

static void each_field_of_a_request_counts(void)
{
    change_each_field(&requests);
}

static void each_field_of_a_host_counts(void)
{
    change_each_field(&hosts);
}

static void each_field_of_a_quota_counts(void)
{
    change_each_field(&quotas);
}

static void a_field_is_found_by_its_path(void)
{
    struct host *host = sample(&hosts);
    struct field field;
    REQUIRE(record_find(&host_record, "settings.cpu_overcommit", &field));
    host->settings.cpu_overcommit = 3;
    CHECK(field_get(&field, host).real == 3);
    REQUIRE(record_find(&host_record, "zone", &field));
    CHECK_TEXT(field_get(&field, host).text, "east");
    CHECK(!record_find(&host_record, "zon", &field));
    CHECK(!record_find(&host_record, "zone.name", &field));
    CHECK(!record_find(&host_record, "settings.zone", &field));
    host_free(host);
}

static void the_order_of_a_set_means_nothing(void)
{
    void *a = parse(&quotas, "{\"project\":\"p\",\"cards\":{\"A100\":1,\"L4\":2}}");
    void *b = parse(&quotas, "{\"project\":\"p\",\"cards\":{\"L4\":2,\"A100\":1}}");
    void *c = parse(&quotas, "{\"project\":\"p\",\"cards\":{\"L4\":1,\"A100\":2}}");
    CHECK(digest_alike(&quotas, a, b));
    CHECK(!digest_alike(&quotas, a, c));
    quota_free(a);
    quota_free(b);
    quota_free(c);
}

static void equal_values_of_different_fields_differ(void)
{
    static const char *const texts[] = {"{\"project\":\"x\"}",
                                        "{\"owner\":\"x\"}",
                                        "{\"hosts\":[\"x\"]}",
                                        "{\"exclude_hosts\":[\"x\"]}",
                                        "{\"cpu_milli\":1}",
                                        "{\"memory_mib\":1}",
                                        "{\"labels\":{\"require\":{\"k\":\"x\"}}}",
                                        "{\"labels\":{\"avoid\":{\"k\":\"x\"}}}",
                                        "{\"devices\":[{},{\"count\":2}]}",
                                        "{\"devices\":[{\"count\":2},{}]}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        for (size_t j = 0; j < COUNT_OF(texts); j++) {
            struct request *a = parse(&requests, texts[i]), *b = parse(&requests, texts[j]);
            CHECK(request_equal(a, b) == (i == j));
            request_free(a);
            request_free(b);
        }
    }
}

int main(void)
{
    static const struct test tests[] = {
        TEST(each_field_of_a_request_counts),   TEST(each_field_of_a_host_counts),
        TEST(each_field_of_a_quota_counts),     TEST(a_field_is_found_by_its_path),
        TEST(the_order_of_a_set_means_nothing), TEST(equal_values_of_different_fields_differ),
    };
    return RUN_SUITE(tests);
}
