/* The manager's record of each method, and of its code. */
#include "em/core/profile.h"

static struct pi_em_method *describe(const struct pi_em *em, Method_Handle handle)
{
	EM_MethodInfo info = { 0 };
	const char **names[] = { &info.class_name, &info.name, &info.descriptor };
	size_t size = 0;

	em->host.describe(em->host.context, handle, &info);
	for (size_t i = 0; i < PI_COUNT(names); i++) {
		*names[i] = *names[i] ?: "";
		size += strlen(*names[i]) + 1;
	}

	struct pi_em_method *method = calloc(1, sizeof(*method) + size);
	if (!method)
		return NULL;

	char *at = method->names;
	for (size_t i = 0; i < PI_COUNT(names); i++) {
		size = strlen(*names[i]) + 1;
		*names[i] = memcpy(at, *names[i], size);
		at += size;
	}
	method->handle = handle;
	method->info = info;
	return method;
}

struct pi_em_method *pi_em_lock_method(struct pi_em *em, Method_Handle handle)
{
	pthread_mutex_lock(&em->lock);

	struct pi_em_method *known = pi_map_get(&em->methods, (uintptr_t)handle);
	if (known || !handle)
		return known;
	pthread_mutex_unlock(&em->lock);

	PI_CLEANUP(free) struct pi_em_method *method = describe(em, handle);
	pthread_mutex_lock(&em->lock);

	struct pi_map_slot *slot = method ? pi_map_put(&em->methods, (uintptr_t)handle) : NULL;
	if (slot && !slot->pointer)
		slot->pointer = pi_take(method);
	return slot ? slot->pointer : NULL;
}

void pi_em_method_free(struct pi_em *em, struct pi_em_method *method)
{
	struct pi_em_chunk chunk;

	for (struct pi_em_profile *profile = method->profiles, *next; profile; profile = next) {
		next = profile->next;
		pi_map_remove(&profile->collector->profiles, (uintptr_t)method->handle);
		pi_em_profile_free(profile);
	}
	for (size_t i = 0; i < method->chunks.count; i++)
		if (pi_em_chunks_find(&em->chunks, method->chunks.items[i], &chunk))
			pi_em_chunks_remove(&em->chunks, chunk);
	free(method->chunks.items);
	free(method->story);
	free(method);
}

/* Returns whether any of the loader's methods was left because it is being compiled. */
static bool unload_idle(struct pi_em *em, const void *loader)
{
	bool busy, removed;

	/* Removing moves other entries, so a pass may miss some. */
	do {
		busy = removed = false;
		for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&em->methods, slot));) {
			struct pi_em_method *method = slot->pointer;
			if (method->info.loader != loader)
				continue;
			busy |= method->busy;
			if (method->busy)
				continue;
			pi_map_remove(&em->methods, slot->key);
			pi_em_method_free(em, method);
			removed = true;
		}
	} while (removed);
	return busy;
}

void em_unload(EM_Handle handle, void *loader)
{
	struct pi_em *em = handle;

	pthread_mutex_lock(&em->lock);
	while (unload_idle(em, loader))
		pthread_cond_wait(&em->changed, &em->lock);
	pthread_mutex_unlock(&em->lock);
}

static struct pi_em_jit *jit_of(const struct pi_em_method *method)
{
	return method && method->chain ? method->chain->jits.items[method->position] : NULL;
}

JIT_Handle em_method_jit(EM_Handle handle, Method_Handle method)
{
	struct pi_em *em = handle;

	pthread_mutex_lock(&em->lock);
	JIT_Handle jit = jit_of(pi_map_get(&em->methods, (uintptr_t)method));
	pthread_mutex_unlock(&em->lock);
	return jit;
}

size_t em_explain(EM_Handle handle, Method_Handle key, char *text, size_t size)
{
	struct pi_em *em = handle;

	pthread_mutex_lock(&em->lock);

	const struct pi_em_method *method = pi_map_get(&em->methods, (uintptr_t)key);
	int length = snprintf(text, size, "%s",
			      method && method->story ? method->story : "it was never compiled\n");
	pthread_mutex_unlock(&em->lock);
	return (size_t)length;
}

bool em_register_code_chunk(EM_Handle handle, Method_Handle key, void *address, size_t size,
			    void *data)
{
	struct pi_em *em = handle;
	struct pi_em_chunk chunk = { (uintptr_t)address, size, key, data };
	struct pi_em_method *method = pi_em_lock_method(em, key);
	bool added = method && pi_vector_reserve(&method->chunks, method->chunks.count + 1) &&
		     pi_em_chunks_add(&em->chunks, chunk);

	if (added) {
		const struct pi_em_jit *jit = method->compiler ?: jit_of(method);
		method->chunks.items[method->chunks.count++] = chunk.start;
		if (em->listener)
			em->listener->loaded(&method->info, jit ? jit->name : NULL, address, size);
	}
	pthread_mutex_unlock(&em->lock);
	return added;
}

Method_Handle em_lookup_code_chunk(EM_Handle handle, void *ip, bool is_ip_past, void **address,
				   size_t *size, void **data)
{
	struct pi_em *em = handle;
	struct pi_em_chunk chunk;

	if (!pi_em_chunks_find(&em->chunks, (uintptr_t)ip - is_ip_past, &chunk))
		return NULL;
	if (address)
		*address = (void *)chunk.start;
	if (size)
		*size = chunk.size;
	if (data)
		*data = chunk.data;
	return chunk.method;
}

bool em_unregister_code_chunk(EM_Handle handle, void *address)
{
	struct pi_em *em = handle;
	struct pi_em_chunk chunk;

	pthread_mutex_lock(&em->lock);

	bool found = pi_em_chunks_find(&em->chunks, (uintptr_t)address, &chunk);
	if (found) {
		struct pi_em_method *method = pi_map_get(&em->methods, (uintptr_t)chunk.method);
		uintptr_t *start = method->chunks.items;
		while (*start != chunk.start)
			start++;
		*start = method->chunks.items[--method->chunks.count];
		pi_em_chunks_remove(&em->chunks, chunk);
	}
	pthread_mutex_unlock(&em->lock);
	return found;
}
