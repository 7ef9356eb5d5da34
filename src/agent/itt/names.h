/* names.h: each distinct text that the program has used as a name, with its objects. Nothing is
 * ever freed. Thread-safe, and without malloc, whose replacements are clients too. */
#ifndef PI_AGENT_ITT_NAMES_H
#define PI_AGENT_ITT_NAMES_H

#include "agent/itt/abi.h"
#include "protocol/journal.h"

struct pi_itt_name {
	struct pi_itt_name *next; /* in its bucket */
	struct pi_itt_counter *_Atomic counters;
	__itt_domain domain;
	__itt_string_handle string; /* its extra1 is the name's number */
	char text[];
};

/* Takes at most `limit` bytes. NULL for NULL, or when memory is out. */
struct pi_itt_name *pi_itt_name(const char *text, size_t limit);

/* 0 for NULL. */
uint32_t pi_itt_number_of(const char *text, size_t limit);

#define PI_ITT_WHOLE SIZE_MAX

/* Gives an object that a static part made its number. */
uint32_t pi_itt_adopt(const int *extra1, const char *text);

static inline uint32_t pi_itt_number_in(const int *extra1, const char *const *text)
{
	uint32_t number = (uint32_t)__atomic_load_n(extra1, __ATOMIC_RELAXED);

	return number - 1 < (1u << PI_NAME_BITS) - 1 ? number : pi_itt_adopt(extra1, *text);
}

static inline uint32_t pi_itt_domain_number(const __itt_domain *domain)
{
	return domain ? pi_itt_number_in(&domain->extra1, &domain->nameA) : 0;
}

static inline uint32_t pi_itt_string_number(const __itt_string_handle *string)
{
	return string ? pi_itt_number_in(&string->extra1, &string->strA) : 0;
}

/* Zeroed, or NULL. Takes the lock. */
void *pi_itt_allocate(size_t size);

void pi_itt_names_lock(void);
void pi_itt_names_unlock(void);

/* Under the lock: copies all names into the journal, now and from now on. NULL ends that. */
void pi_itt_names_share(struct pi_journal *journal);

#endif
