/* Reading a postgresql:// URL without giving its password away. */
#include <string.h>

#include "model/text.h"
#include "store/postgres.h"

bool postgres_is_url(const char *location)
{
    return text_begins(location, "postgresql://") || text_begins(location, "postgres://");
}

static const char *option_of(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && !text_equal(options->keyword, keyword))
        options++;
    return options->val ? options->val : "";
}

/* libpq takes a part of a password with a bare @, / or ? for a host, a port or a database, and its
 * errors would then print that part. They print the whole of a URL that cannot be parsed. */
static PQconninfoOption *parse(const char *url)
{
    const char *rest = strstr(url, "://") + strlen("://");
    const char *at = strrchr(rest, '@');
    if (at && at != rest + strcspn(rest, "@/?"))
        return NULL;
    return PQconninfoParse(url, NULL);
}

bool postgres_url_has_password(const char *url)
{
    PQconninfoOption *options = parse(url);
    if (!options)
        return strchr(url, '@') || strstr(url, "password=");
    bool found = *option_of(options, "password") || *option_of(options, "sslpassword");
    PQconninfoFree(options);
    return found;
}

bool postgres_url_describe(const char *url, char *name, size_t size, struct status *status)
{
    PQconninfoOption *options = parse(url);
    if (!options)
        return status_fail(
            status, STATUS_INVALID,
            "the database's URL is not like postgresql://user@host:5432/name, or has "
            "an unknown option; within a name or password, write @ as %%40, / as "
            "%%2F, ? as %%3F and %% as %%25");
    const char *user = option_of(options, "user");
    const char *port = option_of(options, "port");
    *name = '\0';
    text_append(name, size, "postgresql://%s%s%s%s%s/%s", user, *user ? "@" : "",
                option_of(options, "host"), *port ? ":" : "", port, option_of(options, "dbname"));
    PQconninfoFree(options);
    return true;
}
