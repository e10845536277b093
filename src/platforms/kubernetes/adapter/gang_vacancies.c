#include "platforms/kubernetes/adapter/gang_vacancies.h"

#include <stdlib.h>

/* Of one instance, wherever and however it waits. */
static struct digest shape_of(const struct request *request)
{
    struct request one = *request;
    one.hosts = (struct names){0};
    one.instances = 1;
    one.queue = false;
    one.ttl_seconds = 0;
    return request_digest(&one);
}

void kube_vacancies_add(struct kube_vacancies *vacancies, const struct allocation *lost)
{
    const size_t at = (size_t)amount_min((int64_t)vacancies->count, lost->request->gang_size - 1);
    struct kube_vacancy *items = realloc(vacancies->items, (at + 1) * sizeof *items);
    if (!items)
        return;
    items[at] = (struct kube_vacancy){shape_of(lost->request), lost->created_ms};
    *vacancies = (struct kube_vacancies){items, at + 1};
}

/* Moves those that the parts would fill to the end, and returns how many others there are. */
static size_t set_aside(struct kube_vacancies *vacancies, const struct kube_parts *parts,
                        bool *are_enough)
{
    size_t others = vacancies->count;
    *are_enough = true;
    for (const struct kube_part *part = parts->items; part < parts->items + parts->count; part++) {
        const struct digest shape = shape_of(part->request);
        size_t wanted = part->members.count;
        for (size_t i = others; wanted > 0 && i-- > 0;) {
            const struct kube_vacancy found = vacancies->items[i];
            if (!digest_equal(found.shape, shape))
                continue;
            vacancies->items[i] = vacancies->items[--others];
            vacancies->items[others] = found;
            wanted--;
        }
        *are_enough &= wanted == 0;
    }
    return others;
}

int64_t kube_vacancies_since_ms(struct kube_vacancies *vacancies, const struct kube_parts *parts)
{
    bool are_enough;
    int64_t since_ms = TIME_NEVER;
    for (size_t i = set_aside(vacancies, parts, &are_enough); are_enough && i < vacancies->count;
         i++)
        since_ms = amount_min(since_ms, vacancies->items[i].since_ms);
    return since_ms;
}

void kube_vacancies_fill(struct kube_vacancies *vacancies, const struct kube_parts *parts)
{
    bool unused;
    vacancies->count = set_aside(vacancies, parts, &unused);
}
