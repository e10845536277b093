/* Memory that is freed all at once. A host, a request and an allocation each own one.
 *
 * A failure is sticky, so that a builder can fill in many fields and check `failed` once. */
#ifndef BERTH_MODEL_ARENA_H
#define BERTH_MODEL_ARENA_H

#include <stdbool.h>
#include <stddef.h>

/* Ready when zeroed. It may be moved by assignment. */
struct arena {
    struct arena_block *blocks;
    bool failed;
};

/* Zeroed room for `count` items; NULL when memory runs out or `count` is 0. */
void *arena_array(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size);

/* Returns an array with the same items and a zeroed one after them, or NULL. The array must have
 * been built by this function alone, from NULL. */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);

/* NULL stays NULL. */
const char *arena_text(struct arena *arena, const char *text);
const char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The bytes that it has taken from the system. */
size_t arena_size(const struct arena *arena);

/* Frees everything and leaves the arena ready again. */
void arena_clear(struct arena *arena);

#endif
