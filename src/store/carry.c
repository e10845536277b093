#include "store/carry.h"

#include <assert.h>
#include <string.h>

#include "model/text.h"

static bool same_kind(const struct grant *a, const struct grant *b)
{
    return a->sharing == b->sharing && text_equal(a->mig_profile, b->mig_profile) &&
           a->mig_start.known == b->mig_start.known && a->mig_start.value == b->mig_start.value;
}

static bool same_grant(const struct grant *a, const struct grant *b)
{
    return same_kind(a, b) && text_equal(a->device_id, b->device_id) && a->entry == b->entry &&
           a->memory_mib == b->memory_mib && a->cores_percent == b->cores_percent &&
           a->memory_unverified == b->memory_unverified && text_equal(a->mig_id, b->mig_id);
}

static bool same_instance(const struct placement *a, const struct placement *b)
{
    return a->instance == b->instance && text_equal(a->host_name, b->host_name);
}

static bool same_placements(const struct placements *a, const struct placements *b)
{
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++) {
        const struct placement *left = &a->items[i];
        const struct placement *right = &b->items[i];
        same = same_instance(left, right) && left->grant_count == right->grant_count;
        for (size_t j = 0; same && j < left->grant_count; j++)
            same = same_grant(&left->grants[j], &right->grants[j]);
    }
    return same;
}

bool carry_is_total(const struct allocation *before, const struct allocation *after)
{
    return (before->state == ALLOCATION_WAITING) == (after->state == ALLOCATION_WAITING) &&
           same_placements(&before->placements, &after->placements) &&
           same_placements(&before->destination, &after->destination);
}

/* An exclusive grant's memory only repeats its card's. */
static bool takes_no_more(const struct grant *grant, const struct grant *old)
{
    return same_kind(old, grant) &&
           (grant->sharing == SHARING_EXCLUSIVE ||
            (grant->memory_mib <= old->memory_mib && grant->cores_percent <= old->cores_percent));
}

/* Each earlier grant vouches for one later one that takes no more. Under the same request a card
 * changes only by being replaced, so its name may then differ. */
static void match(const struct placement *earlier, const struct placement *later, bool may_rename,
                  bool *carried)
{
    for (size_t i = 0; i < earlier->grant_count; i++) {
        const struct grant *old = &earlier->grants[i];
        for (size_t j = 0; j < later->grant_count; j++) {
            const struct grant *grant = &later->grants[j];
            bool same_card = text_equal(old->device_id, grant->device_id) &&
                             text_equal(old->mig_id, grant->mig_id);
            if (!carried[j] && (may_rename ? i == j : same_card) && takes_no_more(grant, old)) {
                carried[j] = true;
                break;
            }
        }
    }
}

static void match_instance(const struct placements *earlier, const struct placement *later,
                           bool may_rename, bool *carried)
{
    for (size_t i = 0; i < earlier->count; i++)
        if (same_instance(&earlier->items[i], later))
            match(&earlier->items[i], later, may_rename, carried);
}

void carry_mark(const struct allocation *before, const struct allocation *after,
                const struct placement *placement, bool is_destination, bool carried[LIMIT_DEVICES])
{
    assert(placement->grant_count <= LIMIT_DEVICES);
    memset(carried, 0, placement->grant_count * sizeof *carried);
    /* What a waiting allocation holds has never been checked. */
    if (!before || before->state == ALLOCATION_WAITING)
        return;
    bool may_rename = request_equal(before->request, after->request);
    match_instance(&before->destination, placement, may_rename, carried);
    if (!is_destination)
        match_instance(&before->placements, placement, may_rename, carried);
}
