#include "client/client.h"
#include "client/endpoint.h"
#include "model/text.h"
#include "support/suite.h"

static void a_name_stays_one_part_of_the_path(void)
{
    struct arena arena = {0};
    const char *path = client_path(&arena, "/v1/hosts/%s/%s", "a/b?c#%s ü", "cordon");
    CHECK_TEXT(path, "/v1/hosts/a%2Fb%3Fc%23%25s%20%C3%BC/cordon");
    path = client_query(&arena, client_query(&arena, "/p", "a", "1&b=+"), "none", NULL);
    CHECK_TEXT(client_query(&arena, path, "c", ""), "/p?a=1%26b%3D%2B&c=");
    arena_clear(&arena);
}

static void a_list_of_servers_is_tidied(void)
{
    struct arena arena = {0};
    struct endpoints endpoints;
    struct status status;
    REQUIRE(endpoints_parse("https://a.example/berth/, localhost:1,", &arena, &endpoints, &status));
    REQUIRE(endpoints.count == 2);
    CHECK_TEXT(endpoints.items[0].url, "https://a.example/berth");
    CHECK_TEXT(endpoints.items[1].url, "http://localhost:1");
    CHECK(!endpoints.items[0].is_loopback && endpoints.items[1].is_loopback);
    REQUIRE(endpoints_parse("a.example:7420, http://b.example", &arena, &endpoints, &status));
    CHECK_TEXT(endpoints.items[0].url, "https://a.example:7420");
    CHECK_TEXT(endpoints.items[1].url, "http://b.example");
    const char *bad[] = {"", "file:///x", "http://a.example?b", "http://a.example:port", "http://"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK(!endpoints_parse(bad[i], &arena, &endpoints, &status));
    CHECK(!endpoints_parse("http://me:word@a.example", &arena, &endpoints, &status));
    CHECK_TEXT(status.detail,
               "server: a URL takes no user or password; put a token in BERTH_TOKEN");
    arena_clear(&arena);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_name_stays_one_part_of_the_path),
        TEST(a_list_of_servers_is_tidied),
    };
    return RUN_SUITE(tests);
}
