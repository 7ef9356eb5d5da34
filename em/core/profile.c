#include "em/core/profile.h"

#include "em/core/values.h"

/* Generated code counts without a lock, so a count that is read here may be a little old. */
uint64_t pi_em_profile_entries(const struct pi_em_profile *profile)
{
	return __atomic_load_n(&profile->entries, __ATOMIC_RELAXED);
}

uint64_t pi_em_profile_busiest(const struct pi_em_profile *profile)
{
	uint64_t most = 0;

	for (uint32_t i = 0; i < profile->count; i++) {
		uint64_t count = __atomic_load_n(&profile->counters[i], __ATOMIC_RELAXED);
		most = PI_MAX(most, count);
	}
	return most;
}

bool pi_em_profile_is_hot(const struct pi_em_profile *profile)
{
	return pi_em_profile_entries(profile) >= profile->collector->entry_threshold ||
	       pi_em_profile_busiest(profile) >= profile->collector->backedge_threshold;
}

void pi_em_profile_free(struct pi_em_profile *profile)
{
	if (!profile)
		return;
	pi_em_values_free(profile->values);
	free(profile->keys);
	free(profile->counters);
	free(profile);
}

PI_DEFINE_CLEANUP(struct pi_em_profile *, pi_em_profile_free)

static int compare_keys(const void *left, const void *right)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

/* Negative for an unknown key. */
static ptrdiff_t index_of(const struct pi_em_profile *profile, uint32_t key)
{
	const uint32_t *found =
		bsearch(&key, profile->keys, profile->count, sizeof(key), compare_keys);

	return found ? found - profile->keys : -1;
}

static bool fill(struct pi_em_profile *profile, uint32_t count, const uint32_t *keys)
{
	if (!(profile->keys = calloc((size_t)count + 1, sizeof(*keys))))
		return false;
	if (count > 0)
		memcpy(profile->keys, keys, count * sizeof(*keys));
	qsort(profile->keys, count, sizeof(*keys), compare_keys);
	for (uint32_t i = 0; i < count; i++)
		if (i == 0 || profile->keys[i] != profile->keys[profile->count - 1])
			profile->keys[profile->count++] = profile->keys[i];
	if (profile->collector->type == EM_PCTYPE_VALUE)
		return (profile->values = pi_em_values_new(profile->collector, profile->count));
	return (profile->counters = calloc((size_t)profile->count + 1, sizeof(uint64_t)));
}

static bool are_alike(const struct pi_em_profile *a, const struct pi_em_profile *b)
{
	return a->checksum == b->checksum && a->count == b->count &&
	       memcmp(a->keys, b->keys, a->count * sizeof(*a->keys)) == 0;
}

static void *create(struct pi_em_collector *pc, EM_PCTYPE type, Method_Handle handle,
		    uint32_t count, const uint32_t *keys, uint32_t checksum)
{
	PI_CLEANUP(pi_em_profile_free) struct pi_em_profile *made = calloc(1, sizeof(*made));

	if (!made || !pc || pc->type != type)
		return NULL;
	made->collector = pc;
	made->checksum = checksum;
	if (!fill(made, count, keys))
		return NULL;

	struct pi_em_method *method = made->method = pi_em_lock_method(pc->em, handle);
	struct pi_map_slot *slot = method ? pi_map_put(&pc->profiles, (uintptr_t)handle) : NULL;
	struct pi_em_profile *profile = NULL;
	if (slot && !slot->pointer) {
		made->next = method->profiles;
		profile = slot->pointer = method->profiles = pi_take(made);
	} else if (slot && are_alike(slot->pointer, made)) {
		profile = slot->pointer;
	}
	pthread_mutex_unlock(&pc->em->lock);
	return profile;
}

static EM_PCTYPE get_type(EM_Handle em __attribute__((unused)), PC_Handle pc)
{
	return ((struct pi_em_collector *)pc)->type;
}

static void *get_profile(EM_Handle handle, PC_Handle collector, Method_Handle method)
{
	struct pi_em *em = handle;
	const struct pi_em_collector *pc = collector;

	pthread_mutex_lock(&em->lock);
	void *profile = pc ? pi_map_get(&pc->profiles, (uintptr_t)method) : NULL;
	pthread_mutex_unlock(&em->lock);
	return profile;
}

static PC_Handle get_collector(EM_Handle em, EM_PCTYPE type, JIT_Handle jit, EM_JIT_PC_Role role)
{
	bool uses = role == EM_JIT_PROFILE_ROLE_USE;
	const pi_em_collectors *list =
		uses ? &((struct pi_em_jit *)jit)->uses : &((struct pi_em *)em)->collectors;

	for (size_t i = 0; i < list->count; i++)
		if (list->items[i]->type == type && (uses || list->items[i]->generator == jit))
			return list->items[i];
	return NULL;
}

static void *create_eb(PC_Handle pc, Method_Handle method)
{
	return create(pc, EM_PCTYPE_ENTRY_BACKEDGE, method, 1, &(uint32_t){ 0 }, 0);
}

static uint64_t *entry_counter(Method_Profile_Handle profile)
{
	return &((struct pi_em_profile *)profile)->entries;
}

static uint64_t *backedge_counter(Method_Profile_Handle profile)
{
	return ((struct pi_em_profile *)profile)->counters;
}

static bool is_synchronous(PC_Handle pc)
{
	return !((struct pi_em_collector *)pc)->is_polled;
}

static void report(Method_Profile_Handle handle)
{
	struct pi_em_profile *profile = handle;
	struct pi_em *em = profile->collector->em;

	if (profile->ready)
		return;
	pthread_mutex_lock(&em->lock);
	profile->ready = true;
	pi_em_promote(em, profile->method);
	pthread_mutex_unlock(&em->lock);
}

static uint32_t entry_threshold(PC_Handle pc)
{
	return ((struct pi_em_collector *)pc)->entry_threshold;
}

static uint32_t backedge_threshold(PC_Handle pc)
{
	return ((struct pi_em_collector *)pc)->backedge_threshold;
}

static void *create_edges(PC_Handle pc, Method_Handle method, uint32_t count, const uint32_t *keys,
			  uint32_t checksum)
{
	return create(pc, EM_PCTYPE_EDGE, method, count, keys, checksum);
}

static uint32_t count_edges(Method_Profile_Handle profile)
{
	return ((struct pi_em_profile *)profile)->count;
}

static uint32_t get_checksum(Method_Profile_Handle profile)
{
	return ((struct pi_em_profile *)profile)->checksum;
}

static uint64_t *edge_counter(Method_Profile_Handle handle, uint32_t key)
{
	struct pi_em_profile *profile = handle;
	ptrdiff_t index = index_of(profile, key);

	return index < 0 ? NULL : &profile->counters[index];
}

static void *create_values(PC_Handle pc, Method_Handle method, uint32_t count, const uint32_t *keys)
{
	return create(pc, EM_PCTYPE_VALUE, method, count, keys, 0);
}

static void add_value(Method_Profile_Handle handle, uint32_t key, uintptr_t value)
{
	struct pi_em_profile *profile = handle;
	ptrdiff_t index = index_of(profile, key);

	if (index >= 0)
		pi_em_values_add(profile->values, (size_t)index, value);
}

static struct pi_em_top top_of(struct pi_em_profile *profile, uint32_t key)
{
	ptrdiff_t index = index_of(profile, key);

	return index < 0 ? (struct pi_em_top){ 0 }
			 : pi_em_values_top(profile->values, (size_t)index);
}

static uintptr_t top_value(Method_Profile_Handle profile, uint32_t key)
{
	return top_of(profile, key).value;
}

static double top_share(Method_Profile_Handle profile, uint32_t key)
{
	return top_of(profile, key).share;
}

static void dump_values(Method_Profile_Handle handle, FILE *out)
{
	struct pi_em_profile *profile = handle;

	for (uint32_t i = 0; i < profile->count; i++) {
		fprintf(out, "key %u: ", profile->keys[i]);
		pi_em_values_print(profile->values, i, out);
	}
}

const EM_ProfileAccessInterface pi_em_profile_access = {
	.get_pc_type = get_type,
	.get_method_profile = get_profile,
	.get_pc = get_collector,
	.eb_profiler_create_profile = create_eb,
	.eb_profiler_get_entry_counter_addr = entry_counter,
	.eb_profiler_get_backedge_counter_addr = backedge_counter,
	.eb_profiler_is_in_sync_mode = is_synchronous,
	.eb_profiler_sync_mode_callback = report,
	.eb_profiler_get_entry_threshold = entry_threshold,
	.eb_profiler_get_backedge_threshold = backedge_threshold,
	.edge_profiler_create_profile = create_edges,
	.edge_profiler_get_num_counters = count_edges,
	.edge_profiler_get_checksum = get_checksum,
	.edge_profiler_get_counter_addr = edge_counter,
	.edge_profiler_get_entry_counter_addr = entry_counter,
	.edge_profiler_get_entry_threshold = entry_threshold,
	.edge_profiler_get_backedge_threshold = backedge_threshold,
	.value_profiler_create_profile = create_values,
	.value_profiler_add_value = add_value,
	.value_profiler_get_top_value = top_value,
	.value_profiler_dump_values = dump_values,
	.value_profiler_get_top_share = top_share,
};
