#include "crowd.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/suite.h"

struct scene *crowd_new(struct chance *chance, int hosts, int requests)
{
    struct scene *scene = scene_new();
    for (int i = 0; i < hosts; i++)
        scene_put(scene, chance_host(chance, i));
    if (draw(&chance->seed, 16) < 2 * chance->rules_in_16)
        fleet_put_quota(scene->fleet, chance_quota(chance));
    for (int i = 0; i < requests; i++) {
        char id[16];
        snprintf(id, sizeof id, "vm%d", i);
        struct request *request = chance_request(chance, 1);
        scene_book(scene, id, request);
        request_free(request);
    }
    return scene;
}

bool crowd_check(bool holds, const char *what, uint64_t seed, const char *file, unsigned line)
{
    char message[256] = "";
    if (!holds)
        snprintf(message, sizeof message, "seed %" PRIu64 ": %s", seed, what);
    return suite_check(holds, message, file, line);
}
