/* A rule is one reason for which a request cannot have a host or its cards. A built-in one is a
 * file in rules/ and a row in chain.c; placer_set_rules adds others, and site/ those of the fleet.
 * Users know them as predicates.
 *
 * A rule says what it judges and what it reads. Which hosts share a class, which requests share a
 * shape and which cards the search takes for equal all follow from that. */
#ifndef BERTH_PLACEMENT_RULE_H
#define BERTH_PLACEMENT_RULE_H

#include "model/text.h"
#include "placement/query.h"

enum {
    REASON_SIZE = 512
};

struct question {
    const struct query *query;
    const struct request *request;
    const struct host *host; /* without this instance; NULL for `applies` and `request` */
    const struct rule *rule;
};

typedef bool card_test(const struct question *asked, const struct pick *pick);

struct rule {
    const char *name;
    /* All on which its answers depend, with spaces between; reads.h lists the names. */
    const char *reads;
    struct names labels, params; /* and these keys of the host's labels and the request's params */
    void *context;               /* for its own use */

    /* Whether it has anything to say to this request. NULL: always. */
    bool (*applies)(const struct question *asked);

    /* Its stages, of which most rules have one. The last two are not asked without cards. */
    bool (*request)(const struct question *asked);
    /* 0 if the host passes. Otherwise, the smaller, the nearer it came. */
    int64_t (*host)(const struct question *asked);
    /* One card with its holders, for one entry. It has room, and the earlier rules passed it. */
    card_test *card;
    /* All cards of one instance. The answer must not depend on their order. */
    bool (*set)(const struct question *asked, const struct pick *picks, size_t count);
    /* Of a site's rule that refuses nothing: what it adds in the tier of preferences, which must be
     * the same throughout a class, and the score that users see. */
    int64_t (*prefer)(const struct question *asked);
    double (*unweighted)(const struct question *asked);
    int64_t most_preferred;  /* what it can add at most; not below 0 */
    bool prefers_by_request; /* so that it is left to a sieve; see sieve.h */

    /* Appends why the host fails, in the user's units. It may read anything. If it is NULL or says
     * nothing, the reason names the rule. */
    void (*describe)(const struct question *asked, char reason[REASON_SIZE]);

    /* The rest is optional: promises that spare work or sharpen an answer. */
    bool is_lasting;       /* no release on the host would change its answer */
    bool is_monotone;      /* no release makes it refuse what it passed, so plans can be proven */
    bool shares_reason;    /* on a host without barred cards, `describe` keeps to the reads */
    bool sees_card_alone;  /* at the card and set stages, of all that changes with use */
    bool counts_resources; /* so that even a refusal of the request ends when holders leave */
    /* False if its card and set stages pass everything on this host. */
    bool (*concerns)(const struct question *asked);
    /* For a card or set stage, in place of a search that tells only whether the host fails. */
    int64_t (*shortfall)(const struct question *asked);

    /* For the rules around which the search is built; see search/state.h. */
    bool is_known_to_search; /* which counts instances by it without charging them */
    bool passes_unbarred;    /* at the card stage, except in an amendment */
    bool passes_one_card;    /* at the set stage */
    void (*prepare)(struct search *search);
    /* The set stage, card by card: false if no set with the picks so far and this one passes. */
    bool (*may_add)(const struct search *search, const struct pick *pick);
};

static inline struct question question_for(const struct rule *rule, const struct query *query,
                                           const struct host *host)
{
    return (struct question){query, query->request, host, rule};
}

static inline const struct device *question_card(const struct question *asked,
                                                 const struct pick *pick)
{
    return &asked->host->devices[pick->device];
}

static inline bool rule_concerns(const struct rule *rule, const struct question *asked)
{
    return !rule->concerns || rule->concerns(asked);
}

#define say(reason, ...) text_append(reason, REASON_SIZE, __VA_ARGS__)

#endif
