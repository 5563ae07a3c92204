#include "tests/support/allocations.h"

#include "base/region.h"

#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A sanitizer allocates before it is ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#define CALLER ((uintptr_t)__builtin_return_address(0))

/* The allocator underneath: a sanitizer's if there is one, or else the C library's. */
void *sanitizer_malloc(size_t) __asm__("__interceptor_malloc") __attribute__((weak));
void *sanitizer_calloc(size_t, size_t) __asm__("__interceptor_calloc") __attribute__((weak));
void *sanitizer_realloc(void *, size_t) __asm__("__interceptor_realloc") __attribute__((weak));
void *library_malloc(size_t) __asm__("__libc_malloc");
void *library_calloc(size_t, size_t) __asm__("__libc_calloc");
void *library_realloc(void *, size_t) __asm__("__libc_realloc");

/* The code whose allocations can fail. */
static struct span {
    uintptr_t start;
    uintptr_t size;
} spans[16];
static size_t span_count;

static atomic_size_t first_to_fail; /* 0: none */
static atomic_size_t counted;
static atomic_bool is_lasting;

static int note_code(struct dl_phdr_info *object, size_t size, void *context)
{
    const char *name = object->dlpi_name;

    (void)size;
    (void)context;
    if (name[0] && !strstr(name, "/libberth") && !strstr(name, "/libjansson") &&
        !strstr(name, "/libprotobuf-c"))
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum && span_count < BTH_COUNT(spans); i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];

        if (part->p_type == PT_LOAD && (part->p_flags & PF_X))
            spans[span_count++] = (struct span){object->dlpi_addr + part->p_vaddr, part->p_memsz};
    }
    return 0;
}

void fail_allocation(size_t nth, bool lasting)
{
    if (span_count == 0)
        dl_iterate_phdr(note_code, NULL);
    bth_region_keep_pieces_apart();
    counted = 0;
    is_lasting = lasting;
    first_to_fail = nth;
}

bool end_allocation_faults(void)
{
    const size_t nth = atomic_exchange(&first_to_fail, 0);

    return nth > 0 && counted >= nth;
}

size_t counted_allocations(void)
{
    return counted;
}

UNCHECKED static bool fails(uintptr_t caller)
{
    const size_t nth = first_to_fail;
    bool ours = false;

    if (nth == 0)
        return false;
    for (size_t i = 0; i < span_count; i++)
        ours |= caller - spans[i].start < spans[i].size;
    const size_t number = ours ? ++counted : 0;
    if (number != nth && !(number > nth && is_lasting))
        return false;
    errno = ENOMEM;
    return true;
}

UNCHECKED static void *resize(uintptr_t caller, void *block, size_t size)
{
    if (fails(caller))
        return NULL;
    return sanitizer_realloc ? sanitizer_realloc(block, size) : library_realloc(block, size);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
UNCHECKED void *malloc(size_t size)
{
    if (fails(CALLER))
        return NULL;
    return sanitizer_malloc ? sanitizer_malloc(size) : library_malloc(size);
}

UNCHECKED void *calloc(size_t count, size_t size)
{
    if (fails(CALLER))
        return NULL;
    return sanitizer_calloc ? sanitizer_calloc(count, size) : library_calloc(count, size);
}

UNCHECKED void *realloc(void *block, size_t size)
{
    return resize(CALLER, block, size);
}

UNCHECKED void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes = 0;

    return resize(CALLER, block, __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes);
}

UNCHECKED char *strdup(const char *text)
{
    const size_t size = strlen(text) + 1;
    char *copy = resize(CALLER, NULL, size);

    return copy ? memcpy(copy, text, size) : NULL;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
