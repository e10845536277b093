#include "ledger/quotas.h"

#include <inttypes.h>

#include "ledger/ledger.h"
#include "ledger/records.h"
#include "model/text.h"

static void describe_field(char *text, const struct field *field, const struct quota *quota)
{
    union field_value value = field_get(field, quota);
    if (!field->flag.name || field_value_is_default(field, value))
        return;
    text_append(text, STATUS_DETAIL_SIZE, "%s%s ", *text ? ", " : "", field->flag.name);
    if (field->type == FIELD_CHOICE)
        text_append(text, STATUS_DETAIL_SIZE, "%s", field->words[value.integer]);
    else if (field->type == FIELD_REAL)
        text_append(text, STATUS_DETAIL_SIZE, "%g", value.real);
    else
        text_append(text, STATUS_DETAIL_SIZE, "%s",
                    field_amount_text(field->unit, field->type == FIELD_INT64
                                                       ? value.integer
                                                       : value.optional.value)
                        .text);
}

bool ledger_put_quota(struct ledger *ledger, const struct call *call, struct quota *quota,
                      struct status *status)
{
    bool done = quota_prepare(quota, status);
    char detail[STATUS_DETAIL_SIZE] = "";
    for (size_t i = 0; done && i < quota->model_count; i++)
        text_append(detail, sizeof detail, "%s%s cards %" PRId64, i ? ", " : "",
                    text_equal(quota->models[i].model, "*") ? "all" : quota->models[i].model,
                    quota->models[i].cards.limit);
    FIELD_FOREACH(field, &quota_record)
        if (done)
            describe_field(detail, field, quota);
    struct log_event about = {.project = quota->project, .detail = detail};
    done = done && ledger_put(ledger, call, &quota_record, quota, &about, status);
    quota_free(quota);
    return done;
}

bool ledger_remove_quota(struct ledger *ledger, const struct call *call, const char *project,
                         struct status *status)
{
    if (ledger_remove(ledger, call, &quota_record, project, &(struct log_event){.project = project},
                      status))
        return true;
    if (status->code == STATUS_NOT_FOUND)
        status_set(status, STATUS_NOT_FOUND, "project %s has no quota%s", project,
                   ledger_fleet(ledger)->default_quota ? " of its own" : "");
    return false;
}
