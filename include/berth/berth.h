/* libberth: Berth's placement engine, with no daemon and no database.
 *
 * Describe hosts, add them to a fleet, and then count devices, rank hosts or allocate. Fields have
 * the names and meanings that they have in Berth's HTTP API; see docs/library.md.
 *
 * Setters return nothing. A host or request remembers the first thing that went wrong, a lack of
 * memory included, and the fleet function that it is passed to reports it. For that reason setters
 * also accept NULL objects. Strings are always copied. A fleet is for one thread at a time. */
#ifndef BERTH_BERTH_H
#define BERTH_BERTH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct berth_fleet berth_fleet;
typedef struct berth_host berth_host;
typedef struct berth_request berth_request;
typedef struct berth_ranking berth_ranking;

/* Later releases may add results. berth_fleet_error has the detail of any but BERTH_OK. */
typedef enum berth_result {
    BERTH_OK = 0,
    BERTH_INVALID = 1,
    BERTH_NO_FIT = 2,
    BERTH_SEARCH_LIMIT = 3, /* neither a yes nor a no */
    BERTH_NO_MEMORY = 4
} berth_result;

/* Hosts */

berth_host *berth_host_new(const char *name, int64_t cpu_milli, int64_t memory_mib);
void berth_host_free(berth_host *host);
void berth_host_set_zone(berth_host *host, const char *zone);
void berth_host_set_label(berth_host *host, const char *key, const char *value);
/* `sharing` is "exclusive", "unlimited" or "hami". The model may be NULL. Memory of 0 is
 * unknown, and 0 slots are no cap. */
void berth_host_add_gpu(berth_host *host, const char *id, const char *model, const char *sharing,
                        int64_t memory_mib, int64_t slots);

/* These are for predicates. A label that the host lacks is NULL. */
const char *berth_host_name(const berth_host *host);
const char *berth_host_label(const berth_host *host, const char *key);

/* Requests, each for one instance */

berth_request *berth_request_new(int64_t cpu_milli, int64_t memory_mib);
void berth_request_free(berth_request *request);
/* "pack", which is the default, "binpack", "spread" or "lowload". */
void berth_request_set_policy(berth_request *request, const char *policy);
void berth_request_set_zone(berth_request *request, const char *zone);
/* Asks for distinct "exclusive" or "unlimited" cards. A NULL model matches all. */
void berth_request_add_gpus(berth_request *request, int count, const char *model,
                            const char *sharing, int64_t min_memory_mib);
/* Asks for a share of each of `count` distinct "hami" cards. */
void berth_request_add_shares(berth_request *request, int count, const char *model,
                              int64_t memory_mib, int cores_percent);

/* Fleets. A function that fails changes nothing. */

/* NULL when memory runs out. */
berth_fleet *berth_fleet_new(void);
void berth_fleet_free(berth_fleet *fleet);
/* Why the last call failed. It holds until the next. */
const char *berth_fleet_error(const berth_fleet *fleet);

/* Adds a copy of the host, whose name must be new. */
berth_result berth_fleet_add_host(berth_fleet *fleet, const berth_host *host);

/* Counts the GPUs of a mode that are available and meet the minimum, on one host or, for NULL, on
 * all. */
berth_result berth_fleet_count(berth_fleet *fleet, const char *host, const char *sharing,
                               int64_t min_memory_mib, size_t *count);

/* Says whether a host may be used, and if not may write why. It may be asked several times for one
 * decision, must give the same answer each time, and must not call functions of the fleet. */
typedef bool berth_predicate(void *context, const berth_host *host, char *reason,
                             size_t reason_size);
/* It is asked after the built-in predicates, from now on. A fleet takes up to 16. */
berth_result berth_fleet_add_predicate(berth_fleet *fleet, const char *name,
                                       berth_predicate *predicate, void *context);

/* Sets a ranking of up to `limit` hosts, for the caller to free. It may have none. */
berth_result berth_fleet_rank(berth_fleet *fleet, const berth_request *request, size_t limit,
                              berth_ranking **ranking);

/* Holds, under a new id, the host and cards that come first in the request's ranking. */
berth_result berth_fleet_allocate(berth_fleet *fleet, const char *id, const berth_request *request);
berth_result berth_fleet_release(berth_fleet *fleet, const char *id);

/* Rankings. Places count from 0, which is the best. Past the end of a list, text is NULL and a
 * number is 0. Strings hold until the ranking is freed. */

void berth_ranking_free(berth_ranking *ranking);
const char *berth_ranking_host(const berth_ranking *ranking, size_t place);
double berth_ranking_score(const berth_ranking *ranking, size_t place);
/* The ids of the cards, in the order in which they were asked for. */
const char *berth_ranking_device(const berth_ranking *ranking, size_t place, size_t index);
/* For each predicate that removed hosts: its name, how many, and the nearest miss. */
const char *berth_ranking_rejection(const berth_ranking *ranking, size_t index);
size_t berth_ranking_rejected_hosts(const berth_ranking *ranking, size_t index);
const char *berth_ranking_rejection_example(const berth_ranking *ranking, size_t index);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
