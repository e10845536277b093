/* Runs a file's tests under CUnit, and adds assertions that show the values that differ. */
#ifndef BERTH_TESTS_SUITE_H
#define BERTH_TESTS_SUITE_H

#include <CUnit/CUnit.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct test {
    const char *name;
    void (*run)(void);
};

// clang-format off
#define TEST(function) {#function, function}
// clang-format on

/* Returns main's exit status. */
#define RUN_SUITE(tests) suite_run(__FILE__, tests, sizeof(tests) / sizeof *(tests))
int suite_run(const char *name, const struct test *tests, size_t count);

/* For main to return when what the whole file needs is absent. */
int suite_skip(const char *why);

/* Ends the test unless the condition holds. Unlike CUnit's, analysers know that it does. */
#define REQUIRE(condition) ((condition) ? suite_pass() : suite_stop(#condition, __FILE__, __LINE__))
#define CHECK(condition) suite_check(condition, #condition, __FILE__, __LINE__)
#define CHECK_INT(actual, expected)                                                                \
    suite_check_int((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)
#define CHECK_TEXT(actual, expected) suite_check_text(actual, expected, true, __FILE__, __LINE__)
#define CHECK_CONTAINS(actual, part) suite_check_text(actual, part, false, __FILE__, __LINE__)

void suite_pass(void);
_Noreturn void suite_stop(const char *what, const char *file, unsigned line);
bool suite_check(bool holds, const char *what, const char *file, unsigned line);
bool suite_check_int(int64_t actual, int64_t expected, const char *what, const char *file,
                     unsigned line);
bool suite_check_text(const char *actual, const char *expected, bool whole, const char *file,
                      unsigned line);

/* A seeded sequence for property tests: a number from 0 to `bound` - 1. */
int draw(uint64_t *seed, int bound);

#endif
