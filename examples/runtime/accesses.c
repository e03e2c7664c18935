/* The runtime of check_accesses.py, for programs of one thread. A block has a guard on each side and is never reused. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD = 32 };
static struct block { uintptr_t start, end; int is_freed; struct block *next; } *blocks;

static struct block *block_near(uintptr_t address) {
  struct block *block = blocks;
  while (block && !(block->start - GUARD <= address && address < block->end + GUARD)) block = block->next;
  return block;
}

void *checked_calloc(size_t count, size_t size) {
  size_t bytes, total;
  if (__builtin_mul_overflow(count, size, &bytes) || __builtin_add_overflow(bytes, 3 * GUARD, &total)) return NULL;
  struct block *block = calloc(1, total);
  if (!block) return NULL;
  uintptr_t start = (uintptr_t)block + 2 * GUARD;
  *block = (struct block){start, start + bytes, 0, blocks};
  blocks = block;
  return (void *)start;
}

void *checked_malloc(size_t size) { return checked_calloc(1, size); }

void checked_free(void *pointer) {
  struct block *block = block_near((uintptr_t)pointer);
  if (block) block->is_freed = 1;
  else free(pointer);
}

void *checked_realloc(void *old, size_t size) {
  struct block *block = block_near((uintptr_t)old);
  if (!block) return old ? realloc(old, size) : checked_malloc(size);
  void *new = checked_malloc(size);
  if (new) {
    memcpy(new, old, block->end - block->start < size ? block->end - block->start : size);
    block->is_freed = 1;
  }
  return new;
}

void check_access(void *pointer, uint64_t size, const char *kind, const char *file, int line) {
  uintptr_t address = (uintptr_t)pointer;
  struct block *block = block_near(address);
  if (block && (block->is_freed || address < block->start || address + size > block->end)) {
    fprintf(stderr, "%s:%d: %s %s\n", file, line, kind, block->is_freed ? "after free" : "out of bounds");
    exit(1);
  }
}
