#include "agent/itt/names.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/itt/calls.h"
#include "base/hash.h"
#include "base/util.h"

#define BUCKETS (1u << 16)
#define CHUNK ((size_t)256 << 10)

/* Stands for each name that no longer fits in the journal. */
#define OVERFLOW_NUMBER 1
#define OVERFLOW_TEXT "[too many names]"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pi_itt_name *_Atomic buckets[BUCKETS];
static struct pi_journal *shared;
static size_t names_used = PI_ALIGN_UP(PI_NAME_ALIGN + sizeof(OVERFLOW_TEXT), PI_NAME_ALIGN);
static bool any_name;

void pi_itt_names_lock(void)
{
	if (!pi_itt_is_forking())
		pthread_mutex_lock(&lock);
}

void pi_itt_names_unlock(void)
{
	if (!pi_itt_thread.forks_from)
		pthread_mutex_unlock(&lock);
}

static void *allocate(size_t size)
{
	static char *next;
	static size_t left;

	size = PI_ALIGN_UP(size, 16);
	if (size > left) {
		int saved_errno = errno;
		void *chunk = mmap(NULL, CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0);
		errno = saved_errno;
		if (chunk == MAP_FAILED)
			return NULL;
		next = chunk;
		left = CHUNK;
	}
	left -= size;
	next += size;
	return next - size;
}

void *pi_itt_allocate(size_t size)
{
	pi_itt_names_lock();
	void *memory = allocate(size);
	pi_itt_names_unlock();
	return memory;
}

static void share(const struct pi_itt_name *name)
{
	if (name->string.extra1 == OVERFLOW_NUMBER)
		shared->out_of_names = 1;
	else
		memcpy(shared->names + (size_t)name->string.extra1 * PI_NAME_ALIGN, name->text,
		       strlen(name->text));
}

void pi_itt_names_share(struct pi_journal *journal)
{
	if (!(shared = journal))
		return;
	memcpy(shared->names + (size_t)OVERFLOW_NUMBER * PI_NAME_ALIGN, OVERFLOW_TEXT,
	       sizeof(OVERFLOW_TEXT));
	for (size_t i = 0; any_name && i < BUCKETS; i++)
		for (const struct pi_itt_name *name = buckets[i]; name; name = name->next)
			share(name);
}

static struct pi_itt_name *find(struct pi_itt_name *name, const char *text, size_t length)
{
	while (name && (strncmp(name->text, text, length) != 0 || name->text[length]))
		name = name->next;
	return name;
}

static struct pi_itt_name *add(struct pi_itt_name *_Atomic *bucket, const char *text, size_t length)
{
	struct pi_itt_name *name = allocate(sizeof(*name) + length + 1);
	size_t size = PI_ALIGN_UP(length + 1, PI_NAME_ALIGN);
	int number = OVERFLOW_NUMBER;

	if (!name)
		return NULL;
	if (size <= sizeof(shared->names) - names_used) {
		number = (int)(names_used / PI_NAME_ALIGN);
		names_used += size;
	}
	memcpy(name->text, text, length);
	name->domain = (__itt_domain){ .flags = 1, .nameA = name->text, .extra1 = number };
	name->string = (__itt_string_handle){ .strA = name->text, .extra1 = number };
	name->next = *bucket;
	if (shared)
		share(name);
	any_name = true;
	*bucket = name;
	return name;
}

struct pi_itt_name *pi_itt_name(const char *text, size_t limit)
{
	if (!text)
		return NULL;

	size_t length = strnlen(text, PI_MIN(limit, PI_JOURNAL_MAX_TEXT));
	struct pi_itt_name *_Atomic *bucket = &buckets[pi_hash_bytes(text, length, 0) % BUCKETS];
	struct pi_itt_name *name = find(*bucket, text, length);
	if (name)
		return name;
	pi_itt_names_lock();
	name = find(*bucket, text, length) ?: add(bucket, text, length);
	pi_itt_names_unlock();
	return name;
}

uint32_t pi_itt_number_of(const char *text, size_t limit)
{
	const struct pi_itt_name *name = pi_itt_name(text, limit);

	return name ? (uint32_t)name->string.extra1 : 0;
}

uint32_t pi_itt_adopt(const int *extra1, const char *text)
{
	uint32_t number = pi_itt_number_of(text, PI_ITT_WHOLE);

	if (number)
		__atomic_store_n((int *)extra1, (int)number, __ATOMIC_RELAXED);
	return number;
}

/* Intel's headers read a domain's flags without a test for NULL, so there always is a domain. */
__itt_domain *pi_itt_domain_create(const char *text)
{
	static __itt_domain disabled;
	struct pi_itt_name *name = pi_itt_name(text, PI_ITT_WHOLE);

	return name ? &name->domain : &disabled;
}

__itt_string_handle *pi_itt_string_handle_create(const char *text)
{
	struct pi_itt_name *name = pi_itt_name(text, PI_ITT_WHOLE);

	return name ? &name->string : NULL;
}

/* An event is its name's number. */
__itt_event pi_itt_event_create(const char *text, int length)
{
	return (__itt_event)pi_itt_number_of(text, length > 0 ? (size_t)length : PI_ITT_WHOLE);
}
