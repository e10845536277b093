#include <stdio.h>

#include "model/text.h"
#include "platforms/kubernetes/formats/demand.h"
#include "platforms/kubernetes/formats/protobuf.h"
#include "support/scarce_memory.h"
#include "support/suite.h"

/* In the JSON of these tests, ' stands for " and ^ for '. */
static struct json parse(struct json_document *document, struct status *status, const char *format,
                         const char *part)
{
    char text[4096] = "";
    text_append(text, sizeof text, format, part);
    for (char *at = text; *at; at++)
        *at = (char)(*at == '\'' ? '"' : *at == '^' ? '\'' : *at);
    return json_parse(document, text, strlen(text), JSON_LENIENT, status);
}

static struct dra_slice *try_slice(const char *spec)
{
    struct json_document document;
    struct status status;
    struct dra_slice *slice = dra_slice_read(
        parse(&document, &status, "{'metadata':{'name':'s'},'spec':{%s}}", spec), &status);
    json_close(&document);
    return slice;
}

static struct dra_claim *try_claim(const char *devices)
{
    struct json_document document;
    struct status status;
    struct dra_claim *claim = dra_claim_read(
        parse(&document, &status,
              "{'metadata':{'namespace':'n','name':'c','uid':'u','resourceVersion':'1'},"
              "'spec':{'devices':{%s}}}",
              devices),
        &status);
    json_close(&document);
    return claim;
}

#define POOL(driver, generation, count)                                                            \
    "'nodeName':'a','driver':'" driver "','pool':{'name':'a','generation':" #generation            \
    ",'resourceSliceCount':" #count "},"
#define ONE_POOL POOL("gpu.nvidia.com", 1, 1)
#define CARD                                                                                       \
    ONE_POOL "'devices':[{'name':'g','capacity':{'memory':{'value':'40Gi'}},'attributes':{"        \
             "'productName':{'string':'A100'},'type':{'string':'mig'},"                            \
             "'profile':{'string':'1g.5gb'},'x.io/n':{'int':-3},'huge':{'int':1e18},"              \
             "'cuda':{'version':'12.4.0'}}}]"
#define EXACTLY(more) "'requests':[{'name':'r','exactly':{'deviceClassName':'k'" more "}}]"

/* "true", "false" or the error. */
static struct status outcome(const char *expression)
{
    struct dra_slice *slice = try_slice(CARD);
    REQUIRE(slice);
    struct json_document document;
    struct status status;
    struct json array = parse(&document, &status, "[{'cel':{'expression':'%s'}}]", expression);
    struct dra_selectors selectors = dra_selectors_read(array, &slice->arena);
    bool is_taken;
    if (json_ok(array) &&
        dra_selectors_test(&selectors, slice->devices, &(int64_t){100000}, &is_taken, &status))
        status_set(&status, STATUS_INVALID, "%s", is_taken ? "true" : "false");
    dra_selectors_clear(&selectors);
    json_close(&document);
    dra_slice_free(slice);
    return status;
}

static void selectors_have_kubernetes_functions(void)
{
    static const char *const truths[] = {
        "device.driver == ^gpu.nvidia.com^ && device.attributes[^x.io^].n == -3",
        "device.attributes[^none^] == {} && !(^none^ in device.attributes)",
        "size(device.attributes) == 2 && !has(device.capacity[^none^].memory)",
        "device.capacity[device.driver].memory == quantity(^40960Mi^)",
        "quantity(^1^) != quantity(^18446744074709551616n^)",
        "quantity(^0.1n^) == quantity(^1n^) && quantity(^-0.1n^).sign() == -1",
        "quantity(^1k^).compareTo(quantity(^1Ki^)) == -1 && sign(quantity(^0^)) == 0",
        "quantity(^-1^).isLessThan(quantity(^1m^)) && !quantity(^1^).isLessThan(quantity(^1^))",
        "quantity(^50k^).add(20).sub(quantity(^100k^)).asInteger() == -49980",
        "quantity(^1.5^).asApproximateFloat() == 1.5 && !quantity(^1.5^).isInteger()",
        "isQuantity(^1e3^) && !isQuantity(^1K^) && !isQuantity(^^) && !isQuantity(^1\\\\x00^)",
        "device.attributes[device.driver].cuda.isGreaterThan(semver(^9.10.0^))",
        "[semver(^1.2.3^)].all(v, [v.major(), v.minor(), v.patch()] == [1, 2, 3])",
        "semver(^1.0.0+a^) == semver(^1.0.0+b^) && semver(^1.0.0-a^) != semver(^1.0.0^)",
        "semver(^v01.2^, true) == semver(^1.2.0^) && !isSemver(^1.2-a^, true)",
        "![^1.2^, ^v1.2.3^, ^1.02.3^, ^1.2.3-01^, ^1.2.3-^, ^1.2.3+a..b^].exists(v, isSemver(v))",
        "isSemver(^1.2.3-0a.-+01^) && !isSemver(^1.2.99999999999999999999^)",
        "^\\u00c9@AZ[az^.lowerAscii() == ^\\u00c9@az[az^ && ^`az{^.upperAscii() == ^`AZ{^",
        "cel.bind(a, 1, cel.bind(a, a + 1, [5].all(b, a + b == 7)) && a == 1)",
        "cel.bind(a, [1, 2].map(x, x * 2), a[1] == 4)",
        "cel.bind(unused, 1 / 0, true)",
    };
    for (size_t i = 0; i < COUNT_OF(truths); i++)
        if (!CHECK_TEXT(outcome(truths[i]).detail, "true"))
            printf("%s\n", truths[i]);
}

/* The order is that of the example in the specification of semantic versions. */
static void versions_are_ordered(void)
{
    static const char *const versions[] = {"1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-alpha.beta+x",
                                           "1.0.0-beta",  "1.0.0-beta.2",  "1.0.0-beta.11",
                                           "1.0.0-rc.1",  "1.0.0+b",       "1.9.0",
                                           "1.10.0"};
    for (size_t a = 0; a < COUNT_OF(versions); a++) {
        for (size_t b = 0; b < COUNT_OF(versions); b++) {
            char text[128] = "";
            text_append(text, sizeof text, "semver(^%s^).compareTo(semver(^%s^)) == %d",
                        versions[a], versions[b], (a > b) - (a < b));
            CHECK_TEXT(outcome(text).detail, "true");
        }
    }
}

static void faults_of_selectors_are_named(void)
{
    static const char *const cases[][2] = {
        {"device.driver.trim() == ^^", "there is no function trim"},
        {"device.attributes[^x.io^].m == 1", "no such key"},
        {"device.attributes[device.driver].huge > 0", "Berth cannot read this attribute"},
        {"quantity(^x^).isInteger()", "not a quantity"},
        {"quantity(^8Ei^).isInteger()", "not a quantity within 64 bits"},
        {"quantity(^7Ei^).add(quantity(^7Ei^)).isInteger()", "beyond 64 bits"},
        {"quantity(^1m^).asInteger() == 0", "not a whole number"},
        {"quantity(^1^).isLessThan(semver(^1.0.0^))", "needs two quantities or two versions"},
        {"device.major() == 1", "needs a version"},
        {"quantity(^1^) > quantity(^2^)", "needs two numbers"},
        {"cel.bind(a, 1 / 0, a == 1)", "1 / 0: division by zero"},
        {"cel.bind(a, a, true)", "there is no variable a"},
        {"cel.bind(1, 2, true)", "cel.bind() takes a name"},
        {"cel.bind()", "cel.bind() takes a name"},
        {"cel.bind(a, 1, a)", "must be a bool"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_CONTAINS(outcome(cases[i][0]).detail, cases[i][1]);
}

static void other_scopes_gain_nothing(void)
{
    struct status status;
    CHECK(!cel_compile("cel.bind(a, 1, a)", &(struct cel_scope){0}, &status));
    CHECK(!cel_compile("isSemver('1')", &(struct cel_scope){0}, &status));
}

static void a_claim_is_refused_by_name(void)
{
    static const char *const cases[][2] = {
        {EXACTLY(",'adminAccess':true"), "adminAccess: Berth does not support admin access"},
        {EXACTLY(",'capacity':{}"), "does not support consumable capacity"},
        {EXACTLY(",'tolerations':[{}]"), "does not support device taints"},
        {EXACTLY(",'allocationMode':'Some'"), "allocationMode"},
        {EXACTLY(",'novelty':1"), "novelty: Berth does not support this field"},
        {EXACTLY(",'selectors':[{'novelty':{}}]"), "cel: is required"},
        {"'constraints':[{'distinctAttribute':'a/b'}]", "distinctAttribute: Berth does not"},
        {EXACTLY(",'adminAccess':false"), NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct dra_claim *claim = try_claim(cases[i][0]);
        REQUIRE(claim);
        CHECK_TEXT(claim->id, "claim.n_c_u");
        if (cases[i][1])
            CHECK_CONTAINS(claim->fault, cases[i][1]);
        else
            CHECK(!claim->fault);
        dra_claim_free(claim);
    }
}

static const struct dra_class *any_class(void *context, const char *name)
{
    static const struct dra_class class = {.name = "k"};
    (void)context, (void)name;
    return &class;
}

/* With the slice's devices. NULL when memory runs out. */
static struct host *host_of(const struct dra_offer *offer)
{
    struct host *host = host_new("a");
    if (host)
        dra_add_devices(host, offer, (struct json){.document = &(struct json_document){0}},
                        &(struct kube_dialect){0});
    if (host && host_prepare(host, &(struct status){0}))
        return host;
    host_free(host);
    return NULL;
}

/* The ids of each way's first entry, or why there is no way. */
static struct status ways_of(const char *spec, const char *devices)
{
    struct status said = {0};
    struct arena arena = {0};
    struct dra_slice *slice = try_slice(spec);
    struct dra_claim *claim = try_claim(devices);
    struct dra_offer offer = dra_offer_of((const struct dra_slice *[]){slice}, !!slice, &arena);
    struct host *host = host_of(&offer);
    struct dra_demand demand = {.arena = &arena};
    if (host && claim &&
        !dra_demand_add(&demand, claim, &(struct dra_catalogue){.find_class = any_class})) {
        struct dra_ways ways = dra_ways_begin(&demand, offer, host);
        for (struct request *request; dra_ways_next(&ways) && (request = request_new());) {
            dra_ways_ask(&ways, request);
            for (size_t i = 0; !request->arena.failed && i < request->entries[0].ids.count; i++)
                text_append(said.detail, sizeof said.detail, "%s",
                            strchr(request->entries[0].ids.items[i], ':') + 1);
            text_append(said.detail, sizeof said.detail, ";");
            request_free(request);
        }
        if (!ways.given || ways.is_cut_short)
            status_set(&said, STATUS_NO_FIT, "%s", ways.reason);
    }
    host_free(host);
    dra_claim_free(claim);
    dra_slice_free(slice);
    arena_clear(&arena);
    return said;
}

#define VALUED(name, value) "{'name':'" name "','attributes':{'v':" value "}}"
#define FIVE                                                                                       \
    ONE_POOL "'devices':[" VALUED("a", "{'int':1}") "," VALUED("b", "{'string':'1'}") "," VALUED(  \
        "c", "{'int':1}") "," VALUED("d", "{'string':'1'}") ",{'name':'e'}]"
#define SAME "{'matchAttribute':'gpu.nvidia.com/v'}"

static void a_constraint_needs_one_type_and_value(void)
{
    CHECK_TEXT(ways_of(FIVE, EXACTLY(",'count':2") ",'constraints':[" SAME "]").detail, "ac;bd;");
    CHECK_CONTAINS(ways_of(FIVE, EXACTLY(",'count':3") ",'constraints':[" SAME "]").detail,
                   "have the same gpu.nvidia.com/v");
#define FOUR SAME "," SAME "," SAME "," SAME
    CHECK_CONTAINS(
        ways_of(FIVE, EXACTLY("") ",'constraints':[" FOUR "," FOUR "," FOUR "," FOUR "]").detail,
        "more combinations");
}

static void a_device_is_refused_by_name(void)
{
    static const char *const cases[][2] = {
        {"'consumesCounters':[{}]", "partitionable devices"},
        {"'allowMultipleAllocations':true", "consumable capacity"},
        {"'taints':[{}]", "device taints"},
        {"'bindingConditions':['x']", "binding conditions"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char spec[256] = "";
        text_append(spec, sizeof spec, ONE_POOL "'devices':[{'name':'a',%s},{'name':'b'}]",
                    cases[i][0]);
        CHECK_TEXT(ways_of(spec, EXACTLY("")).detail, "b;");
        CHECK_CONTAINS(ways_of(spec, EXACTLY(",'allocationMode':'All'")).detail, cases[i][1]);
    }
}

static void only_whole_pools_of_the_newest_generation_count(void)
{
    static const char *const specs[] = {
        POOL("gpu.a", 1, 1) "'devices':[{'name':'old'}]",
        POOL("gpu.a", 2, 2) "'devices':[{'name':'half'}]",
        POOL("gpu.b", 1, 1) "'devices':[{'name':'old'}]",
        POOL("gpu.b", 2, 1) "'devices':[{'name':'new'}]",
        POOL("gpu.c", 1, 1) "'devices':[{'name':'twin'},{'name':'twin'}]",
    };
    const struct dra_slice *slices[COUNT_OF(specs)];
    for (size_t i = 0; i < COUNT_OF(specs); i++)
        REQUIRE((slices[i] = try_slice(specs[i])));
    struct arena arena = {0};
    struct dra_offer offer = dra_offer_of(slices, COUNT_OF(specs), &arena);
    REQUIRE(offer.count == 1);
    CHECK_TEXT(offer.devices[0]->id, "gpu.b:new");
    CHECK_TEXT(offer.gap, "a pool of gpu.c has two devices of one name");
    for (size_t i = 0; i < COUNT_OF(specs); i++)
        dra_slice_free((struct dra_slice *)slices[i]);
    arena_clear(&arena);
}

static void a_device_is_described_by_its_attributes(void)
{
    struct dra_slice *slice = try_slice(CARD);
    REQUIRE(slice);
    struct dra_offer offer = dra_offer_of((const struct dra_slice *[]){slice}, 1, &slice->arena);
    struct host *host = host_of(&offer);
    REQUIRE(host && host->device_count == 1);
    CHECK_TEXT(host->devices[0].model, "A100 MIG 1g.5gb");
    CHECK_INT(host->devices[0].memory_mib, 40960);
    CHECK_TEXT(dra_device_id("d", "pool", "x", "node").text, "d:pool:x");
    host_free(host);
    dra_slice_free(slice);
}

static void a_lack_of_memory_gives_no_other_way(void)
{
    bool has_failed = true;
    for (long successes = 0; has_failed; successes++) {
        memory_fail_after(successes);
        struct status said =
            ways_of(FIVE, EXACTLY(",'count':3,'selectors':[{'cel':{'expression':"
                                  "'isSemver(^1.0.0^)'}}]") ",'constraints':[" SAME "]");
        has_failed = memory_restore();
        CHECK(said.code == STATUS_NO_FIT || (has_failed && !*said.detail));
    }
}

static void only_a_whole_protobuf_is_amended(void)
{
    static const char object[] = "k8s\0\n\1T\22\2ab\32\0";
    static const char amended[] = "k8s\0\n\1T\22\12ab\n\6\62\1vr\1f\32\0";
    const size_t whole = sizeof object - 1;
    const struct kube_amendment change = {.version = "v", .finalizer = "f"};
    struct arena arena = {0};
    struct kube_bytes found =
        kube_protobuf_amend((struct kube_bytes){object, whole}, &change, &arena);
    CHECK(found.size == sizeof amended - 1 && memcmp(found.data, amended, found.size) == 0);
    for (size_t size = 0; size < whole; size++) /* only the last field may be absent */
        CHECK(!kube_protobuf_amend((struct kube_bytes){object, size}, &change, &arena).data ==
              (size != whole - 2));
    CHECK(!kube_protobuf_amend((struct kube_bytes){"{\"a\":1}", 7}, &change, &arena).data);
    arena_clear(&arena);
}

int main(void)
{
    static const struct test tests[] = {
        TEST(selectors_have_kubernetes_functions),
        TEST(versions_are_ordered),
        TEST(faults_of_selectors_are_named),
        TEST(other_scopes_gain_nothing),
        TEST(a_claim_is_refused_by_name),
        TEST(a_constraint_needs_one_type_and_value),
        TEST(a_device_is_refused_by_name),
        TEST(only_whole_pools_of_the_newest_generation_count),
        TEST(a_device_is_described_by_its_attributes),
        TEST(a_lack_of_memory_gives_no_other_way),
        TEST(only_a_whole_protobuf_is_amended),
    };
    return RUN_SUITE(tests);
}
