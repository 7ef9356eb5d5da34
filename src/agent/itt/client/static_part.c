/* The pointers behind ittnotify.h, and the handshake that fills them in. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/itt/abi.h"

#define BUCKETS 1024

/* Without a collector, a program still gets objects, since it may look into them. */
struct object {
	struct object *next;
	__itt_domain domain;
	__itt_string_handle string;
	char name[];
};

static void load(void);

#define DEFINE_DATA(type, name, group, parameters, arguments)                               \
	__itt_##name##_ptr__3_0_t ITTNOTIFY_NAME(name) = __itt_##name##_first;              \
	type __itt_##name##_first parameters                                                \
	{                                                                                   \
		load();                                                                     \
		return ITTNOTIFY_NAME(name) && ITTNOTIFY_NAME(name) != __itt_##name##_first \
			       ? ITTNOTIFY_NAME(name) arguments                             \
			       : (type)0;                                                   \
	}
#define DEFINE_VOID(name, group, parameters, arguments) \
	DEFINE_DATA(void, name, group, parameters, arguments)

ITTNOTIFY_CALLS(DEFINE_VOID, DEFINE_DATA)

__itt_formatted_metadata_add_ptr__3_0_t __itt_formatted_metadata_add_ptr =
	__itt_formatted_metadata_add_first;

__itt_formatted_metadata_add_overlapped_ptr__3_0_t __itt_formatted_metadata_add_overlapped_ptr =
	__itt_formatted_metadata_add_overlapped_first;

/* The arguments of a first call cannot be passed on, so they go as text. */
static void add_as_text(const __itt_domain *domain, __itt_id id, __itt_string_handle *format,
			va_list arguments)
{
	char text[1024];

	load();
	if (format && format->strA && vsnprintf(text, sizeof(text), format->strA, arguments) >= 0)
		__itt_metadata_str_add(domain, id, format, text, strlen(text));
}

void __itt_formatted_metadata_add_first(const __itt_domain *domain, __itt_string_handle *format,
					...)
{
	va_list arguments;

	va_start(arguments, format);
	add_as_text(domain, __itt_null, format, arguments);
	va_end(arguments);
}

void __itt_formatted_metadata_add_overlapped_first(const __itt_domain *domain, __itt_id task,
						   __itt_string_handle *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add_as_text(domain, task, format, arguments);
	va_end(arguments);
}

/* No lock, so that a fork cannot leave one taken. */
static struct object *object_named(const char *name)
{
	static struct object *buckets[BUCKETS];
	struct object *added = NULL;
	unsigned hash = 0;

	for (const char *at = name; *at; at++)
		hash = hash * 31 + (unsigned char)*at;

	struct object **bucket = &buckets[hash % BUCKETS];
	struct object *first = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
	do {
		for (struct object *known = first; known; known = known->next) {
			if (strcmp(known->name, name) == 0) {
				free(added);
				return known;
			}
		}
		if (!added && !(added = calloc(1, sizeof(*added) + strlen(name) + 1)))
			return NULL;
		added->domain.nameA = added->string.strA =
			memcpy(added->name, name, strlen(name) + 1);
		added->next = first;
	} while (!__atomic_compare_exchange_n(bucket, &first, added, false, __ATOMIC_ACQ_REL,
					      __ATOMIC_ACQUIRE));
	return added;
}

static __itt_domain *idle_domain(const char *name)
{
	static __itt_domain nameless;
	struct object *object = name ? object_named(name) : NULL;

	return object ? &object->domain : &nameless;
}

static __itt_string_handle *idle_string(const char *name)
{
	struct object *object = name ? object_named(name) : NULL;

	return object ? &object->string : NULL;
}

#define ENTRY_VOID(name, group, parameters, arguments)                                        \
	{ "__itt_" #name, (void **)&ITTNOTIFY_NAME(name), (void *)__itt_##name##_first, NULL, \
	  PI_ITT_GROUP_##group },
#define ENTRY_DATA(type, name, group, parameters, arguments) \
	ENTRY_VOID(name, group, parameters, arguments)

/* clang-format off */
static struct pi_itt_entry entries[] = {
	ITTNOTIFY_CALLS(ENTRY_VOID, ENTRY_DATA)
	ENTRY_VOID(formatted_metadata_add, structure, (), ())
	ENTRY_VOID(formatted_metadata_add_overlapped, structure, (), ())
	{ 0 },
};
/* clang-format on */

static struct {
	struct pi_itt_client client;
	void *later_lists[4]; /* of newer revisions, which a collector may read anyway */
} own = { .client = {
		  .magic = { 0xED, 0xAB, 0xAB, 0xEC, 0x0D, 0xEE, 0xDA, 0x30 },
		  .major = 3,
		  .build = 20180723,
		  .mutex_initialized = 1,
		  .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
		  .entries = entries,
	  } };

static void bind(void *library)
{
	void (*init)(struct pi_itt_client *, int) =
		library ? dlsym(library, "__itt_api_init") : NULL;

	for (struct pi_itt_entry *entry = entries; entry->name; entry++) {
		if (entry->pointer == (void **)&__itt_domain_create_ptr)
			entry->fallback = (void *)idle_domain;
		if (entry->pointer == (void **)&__itt_string_handle_create_ptr)
			entry->fallback = (void *)idle_string;
		/* Another vendor's collector may export each call by its name instead. */
		if (!init)
			*entry->pointer =
				(library ? dlsym(library, entry->name) : NULL) ?: entry->fallback;
	}
	own.client.library = library;
	if (init)
		init(&own.client, -1);
}

static void load(void)
{
	static bool begun;

	if (__atomic_load_n(&own.client.api_initialized, __ATOMIC_ACQUIRE))
		return;

	/* Not under our lock: a constructor that holds the loader's may be waiting for that. */
	int saved_errno = errno;
	const char *path = secure_getenv("INTEL_LIBITTNOTIFY64");
	void *library = path && *path ? dlopen(path, RTLD_LAZY) : NULL;
	pthread_mutex_lock(&own.client.mutex);
	if (!begun) {
		begun = true;
		own.client.state = library	   ? __itt_collection_init_successful
				   : path && *path ? __itt_collection_init_fail
						   : __itt_collection_collector_absent;
		bind(library);
		__atomic_store_n(&own.client.api_initialized, 1, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&own.client.mutex);
	errno = saved_errno;
}

__itt_collection_state __itt_get_collection_state(void)
{
	load();
	return own.client.state;
}
