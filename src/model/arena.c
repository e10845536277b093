#include "model/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Small, since a large fleet has a million arenas. */
enum {
    BLOCK_BYTES = 216,
    ALIGNMENT = 8
};

struct arena_block {
    struct arena_block *next;
    uint32_t capacity;
    uint32_t free_bytes; /* handed out from the end */
    char bytes[];
};

static struct arena_block *add_block(struct arena *arena, size_t bytes)
{
    bool large = bytes > BLOCK_BYTES / 2;
    size_t capacity = large ? bytes : BLOCK_BYTES;
    struct arena_block *block = malloc(sizeof *block + capacity);
    if (!block)
        return NULL;
    /* A large item goes behind the first block, whose remaining room then stays in use. */
    struct arena_block **link = large && arena->blocks ? &arena->blocks->next : &arena->blocks;
    block->next = *link;
    block->capacity = block->free_bytes = (uint32_t)capacity;
    *link = block;
    return block;
}

void *arena_array(struct arena *arena, size_t count, size_t size)
{
    if (count == 0)
        return NULL;
    size_t bytes = (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    struct arena_block *block = arena->blocks;
    if (count > INT32_MAX / size)
        block = NULL;
    else if (!block || block->free_bytes < bytes)
        block = add_block(arena, bytes);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->free_bytes -= (uint32_t)bytes;
    return memset(block->bytes + block->free_bytes, 0, bytes);
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_array(arena, count, size);
    return copy ? memcpy(copy, items, count * size) : NULL;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    bool full = (count & (count - 1)) == 0; /* capacities are powers of two */
    if (!full)
        return items;
    void *larger = arena_array(arena, count ? 2 * count : 1, size);
    return larger && count ? memcpy(larger, items, count * size) : larger;
}

const char *arena_text(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1, 1) : NULL;
}

const char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_array(arena, size, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, size, format, arguments);
        va_end(arguments);
    }
    return text;
}

size_t arena_size(const struct arena *arena)
{
    size_t size = 0;
    for (const struct arena_block *block = arena->blocks; block; block = block->next)
        size += sizeof *block + block->capacity;
    return size;
}

void arena_clear(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->failed = false;
}
