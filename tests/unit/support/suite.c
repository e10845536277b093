#include "support/suite.h"

#include <CUnit/Basic.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int suite_run(const char *name, const struct test *tests, size_t count)
{
    if (CU_initialize_registry() != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_pSuite suite = CU_add_suite(name, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        if (!CU_add_test(suite, tests[i].name, tests[i].run))
            return EXIT_FAILURE;
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();
    bool passed = CU_get_number_of_failures() == 0 && CU_get_number_of_asserts() > 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

int suite_skip(const char *why)
{
    printf("skipped: %s\n", why);
    return 77;
}

void suite_pass(void)
{
    CU_PASS("required");
}

void suite_stop(const char *what, const char *file, unsigned line)
{
    CU_assertImplementation(CU_FALSE, line, what, file, "", CU_TRUE);
    abort(); /* CUnit has jumped out */
}

bool suite_check(bool holds, const char *what, const char *file, unsigned line)
{
    return CU_assertImplementation(holds, line, what, file, "", CU_FALSE);
}

bool suite_check_int(int64_t actual, int64_t expected, const char *what, const char *file,
                     unsigned line)
{
    char message[512] = "";
    if (actual != expected)
        snprintf(message, sizeof message, "%s is %" PRId64 ", not %" PRId64, what, actual,
                 expected);
    return suite_check(actual == expected, message, file, line);
}

bool suite_check_text(const char *actual, const char *expected, bool whole, const char *file,
                      unsigned line)
{
    bool holds = actual == expected;
    if (actual && expected)
        holds = whole ? strcmp(actual, expected) == 0 : strstr(actual, expected) != NULL;
    char message[4096] = "";
    if (!holds)
        snprintf(message, sizeof message, "\"%s\" %s \"%s\"", actual ? actual : "(null)",
                 whole ? "is not" : "lacks", expected ? expected : "(null)");
    return suite_check(holds, message, file, line);
}

int draw(uint64_t *seed, int bound)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((*seed >> 33) % (uint64_t)bound);
}
