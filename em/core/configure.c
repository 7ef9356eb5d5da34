/* What the keys of an .emconf mean. */
#include "em/core/manager.h"

#define MOST_NAMES 64
#define MOST_VALUE_SLOTS 1024
#define ANY_NUMBER 999999999

#define FAIL(entry, ...) pi_emconf_fail(&em->conf, entry, err, __VA_ARGS__)
#define WARN(entry, ...) ((void)FAIL(entry, __VA_ARGS__), pi_em_warn(em, err->msg))

/* A chain, compiler or collector, and the key that brought it in. */
struct owner {
	const char *name;
	const struct pi_emconf_entry *origin;
};

struct names {
	struct owner items[MOST_NAMES];
	size_t count;
};

static int require(struct pi_em *em, struct owner owner, const char *field,
		   const struct pi_emconf_entry **entry, struct pi_err *err)
{
	*entry = pi_emconf_find(&em->conf, owner.name, field, NULL);
	return *entry ? 0 : FAIL(owner.origin, "the key %s.%s is missing", owner.name, field);
}

/* `entry` may be NULL. */
static int read_names(struct pi_em *em, const struct pi_emconf_entry *entry, struct names *names,
		      struct pi_err *err)
{
	names->count = 0;
	if (!entry || !*entry->value)
		return 0;
	for (const char *at = entry->value;; at++) {
		size_t length = strcspn(at, ",");
		const char *name = pi_emconf_trimmed(&em->conf, at, length);
		if (!name)
			return FAIL(entry, "out of memory");
		if (!*name)
			return FAIL(entry, "a name is empty");
		if (names->count == MOST_NAMES)
			return FAIL(entry, "there are more than %d names", MOST_NAMES);
		for (size_t i = 0; i < names->count; i++)
			if (strcasecmp(names->items[i].name, name) == 0)
				return FAIL(entry, "%s is named twice", name);
		names->items[names->count++] = (struct owner){ name, entry };
		if (!*(at += length))
			return 0;
	}
}

static int read_number(struct pi_em *em, struct owner owner, const char *field, uint32_t least,
		       uint32_t most, uint32_t *out, struct pi_err *err)
{
	const struct pi_emconf_entry *entry;
	uint64_t number;

	if (require(em, owner, field, &entry, err) < 0)
		return -EINVAL;

	const char *text = entry->value;
	if (!pi_em_take_number(&text, &number) || *text || number < least || number > most)
		return FAIL(entry, "\"%s\" is not a number from %u to %u", entry->value, least,
			    most);
	*out = (uint32_t)number;
	return 0;
}

/* Returns the position of the value among the choices, which have ", " between them. */
static int read_choice(struct pi_em *em, struct owner owner, const char *field, const char *choices,
		       struct pi_err *err)
{
	const struct pi_emconf_entry *entry;
	int position = 0;

	if (require(em, owner, field, &entry, err) < 0)
		return -EINVAL;
	for (const char *at = choices; *at; position++) {
		size_t length = strcspn(at, ",");
		if (strlen(entry->value) == length && strncasecmp(entry->value, at, length) == 0)
			return position;
		at += length + strspn(at + length, ", ");
	}
	return FAIL(entry, "\"%s\" is not one of: %s", entry->value, choices);
}

static int read_counting(struct pi_em *em, struct owner owner, struct pi_em_collector *pc,
			 struct pi_err *err)
{
	int mode =
		pc->type == EM_PCTYPE_EDGE ? 1 : read_choice(em, owner, "mode", "SYNC, ASYNC", err);

	pc->is_polled = mode == 1;
	if (mode < 0 ||
	    read_number(em, owner, "entryThreshold", 0, ANY_NUMBER, &pc->entry_threshold, err) ||
	    read_number(em, owner, "backedgeThreshold", 0, ANY_NUMBER, &pc->backedge_threshold,
			err))
		return -EINVAL;
	if (!pc->is_polled)
		return 0;
	return read_number(em, owner, "tbsTimeout", 1, ANY_NUMBER, &pc->period, err)
		       ?: read_number(em, owner, "tbsInitialTimeout", 0, ANY_NUMBER,
				      &pc->first_check, err);
}

static int read_values(struct pi_em *em, struct owner owner, struct pi_em_collector *pc,
		       struct pi_err *err)
{
	int divided = read_choice(em, owner, "vpalgo", "TNV_FIRST_N, TNV_DIVIDED", err);

	if (divided < 0)
		return divided;

	int update = read_choice(
		em, owner, "updateStrategy",
		divided ? "LOCKED" : "LOCKED, LOCKED_INSERT, FLAGGED_ALL, FLAGGED_INSERT, UNSAFE",
		err);
	if (update < 0 ||
	    read_number(em, owner, "vpSteadySize", 1, MOST_VALUE_SLOTS, &pc->steady_size, err))
		return -EINVAL;
	pc->update = (enum pi_em_update)update;
	if (!divided)
		return 0;
	return read_number(em, owner, "vpClearSize", 1, MOST_VALUE_SLOTS, &pc->clear_size, err)
		       ?: read_number(em, owner, "vpClearInterval", 1, ANY_NUMBER,
				      &pc->clear_interval, err);
}

static struct pi_em_collector *collector_named(const struct pi_em *em, const char *name)
{
	for (size_t i = 0; i < em->collectors.count; i++)
		if (strcasecmp(em->collectors.items[i]->name, name) == 0)
			return em->collectors.items[i];
	return NULL;
}

static bool enable(struct pi_em_jit *jit, struct pi_em_collector *pc, EM_JIT_PC_Role role)
{
	return jit->calls.set_profile_access_interface && jit->calls.enable_profiling &&
	       jit->calls.enable_profiling(jit, pc, role);
}

static int add_collector(struct pi_em *em, struct pi_em_jit *jit, struct owner owner,
			 struct pi_err *err)
{
	struct pi_em_collector *pc = collector_named(em, owner.name);

	if (pc)
		return FAIL(owner.origin, "%s generates %s already", pc->generator->name, pc->name);

	int type = read_choice(em, owner, "profilerType",
			       "EB_PROFILER, EDGE_PROFILER, VALUE_PROFILER", err);
	if (type < 0)
		return type;
	if (!(pc = pi_arena_alloc(&em->conf.arena, sizeof(*pc))))
		return FAIL(owner.origin, "out of memory");
	*pc = (struct pi_em_collector){ .em = em,
					.name = owner.name,
					.type = (EM_PCTYPE)(EM_PCTYPE_ENTRY_BACKEDGE + type),
					.generator = jit };
	if ((pc->type == EM_PCTYPE_VALUE ? read_values : read_counting)(em, owner, pc, err) < 0)
		return -EINVAL;
	if (!pi_vector_push(&em->collectors, pc))
		return FAIL(owner.origin, "out of memory");
	return enable(jit, pc, EM_JIT_PROFILE_ROLE_GEN)
		       ? 0
		       : FAIL(owner.origin, "%s refuses to generate %s", jit->name, pc->name);
}

static const struct pi_emconf_entry *use_property(struct pi_em *em, const char *key)
{
	pi_emconf_entries *all = &em->conf.properties;

	/* A property that the runtime overrides is no mistake. */
	for (size_t i = 0; i < all->count; i++)
		all->items[i].used |= strcasecmp(all->items[i].key, key) == 0;
	return pi_emconf_find_property(&em->conf, key);
}

static int start_jit(struct pi_em *em, struct pi_em_jit *jit, struct owner owner,
		     struct pi_err *err)
{
	const struct pi_emconf_entry *entry;
	char key[256];

	snprintf(key, sizeof(key), "em.%s.jitPath", jit->name);

	const struct pi_emconf_entry *own = use_property(em, key);
	const struct pi_emconf_entry *common = use_property(em, "em.jitPath");
	int rc = require(em, owner, "file", &entry, err);
	if (!(entry = own ?: common ?: entry))
		return rc;
	if (pi_em_jit_start(em, jit, entry->value, err) == 0)
		return 0;
	return entry->line
		       ? pi_wrap(err, -EINVAL, "%s:%u: %s", em->conf.name, entry->line, entry->key)
		       : pi_wrap(err, -EINVAL, "%s", entry->key);
}

/* A compiler may be in several chains. */
static int get_jit(struct pi_em *em, struct owner owner, struct pi_em_jit **out, struct pi_err *err)
{
	struct names generated;

	for (size_t i = 0; i < em->jits.count; i++)
		if (strcasecmp((*out = em->jits.items[i])->name, owner.name) == 0)
			return 0;

	struct pi_em_jit *jit = *out = pi_arena_alloc(&em->conf.arena, sizeof(*jit));
	if (!jit || !pi_vector_push(&em->jits, jit))
		return FAIL(owner.origin, "out of memory");
	*jit = (struct pi_em_jit){ .name = owner.name };
	if (start_jit(em, jit, owner, err) ||
	    read_names(em, pi_emconf_find(&em->conf, jit->name, "genProfile", NULL), &generated,
		       err))
		return -EINVAL;
	for (size_t i = 0; i < generated.count; i++)
		if (add_collector(em, jit, generated.items[i], err) < 0)
			return -EINVAL;
	return 0;
}

static bool is_generated_in(const struct pi_em_chain *chain, const struct pi_em_collector *pc)
{
	for (size_t i = 0; pc && i < chain->jits.count; i++)
		if (chain->jits.items[i] == pc->generator)
			return true;
	return false;
}

static bool uses(const struct pi_em_jit *jit, const struct pi_em_collector *pc)
{
	for (size_t i = 0; i < jit->uses.count; i++)
		if (jit->uses.items[i] == pc)
			return true;
	return false;
}

/* The chain has only the compilers before this one so far. */
static int add_uses(struct pi_em *em, const struct pi_em_chain *chain, struct pi_em_jit *jit,
		    struct pi_err *err)
{
	const struct pi_emconf_entry *entry =
		pi_emconf_find(&em->conf, jit->name, "useProfile", NULL);
	struct names used;
	int rc = read_names(em, entry, &used, err);

	for (size_t i = 0; rc == 0 && i < used.count; i++) {
		struct pi_em_collector *pc = collector_named(em, used.items[i].name);
		if (!is_generated_in(chain, pc))
			WARN(entry, "no earlier compiler of the chain %s generates %s", chain->name,
			     used.items[i].name);
		else if (uses(jit, pc))
			continue;
		else if (!enable(jit, pc, EM_JIT_PROFILE_ROLE_USE))
			WARN(entry, "%s refuses to use %s", jit->name, pc->name);
		else if (!pi_vector_push(&jit->uses, pc))
			rc = FAIL(entry, "out of memory");
	}
	return rc;
}

static int add_filters(struct pi_em *em, struct pi_em_chain *chain, struct pi_err *err)
{
	for (struct pi_emconf_entry *entry = NULL;
	     (entry = pi_emconf_find(&em->conf, chain->name, "filter", entry));) {
		struct pi_em_filter filter;
		if (!pi_em_filter_parse(&filter, entry->value, entry->line))
			WARN(entry,
			     "\"%s\" is left out: a filter is pkg/Class.method(descriptor, N..M or "
			     "Nb..Mb",
			     entry->value);
		else if (!pi_vector_push(&chain->filters, filter))
			return FAIL(entry, "out of memory");
	}
	return 0;
}

static int add_chain(struct pi_em *em, struct owner owner, struct pi_err *err)
{
	const struct pi_emconf_entry *entry;
	struct names jits;

	if (require(em, owner, "jits", &entry, err) || read_names(em, entry, &jits, err))
		return -EINVAL;
	if (jits.count == 0)
		return FAIL(entry, "a chain needs a compiler");
	if (!pi_vector_push(&em->chains, (struct pi_em_chain){ .name = owner.name }))
		return FAIL(entry, "out of memory");

	struct pi_em_chain *chain = &em->chains.items[em->chains.count - 1];
	for (size_t i = 0; i < jits.count; i++) {
		struct pi_em_jit *jit;
		if (get_jit(em, jits.items[i], &jit, err) || add_uses(em, chain, jit, err))
			return -EINVAL;
		if (!pi_vector_push(&chain->jits, jit))
			return FAIL(entry, "out of memory");
	}
	return add_filters(em, chain, err);
}

static void warn_of_unused(struct pi_em *em, struct pi_err *err)
{
	for (size_t i = 0; i < em->conf.entries.count; i++)
		if (!em->conf.entries.items[i].used)
			WARN(&em->conf.entries.items[i],
			     "has no effect: it is a repeat, or applies to nothing in the chains");
	for (size_t i = 0; i < em->conf.properties.count; i++) {
		const struct pi_emconf_entry *entry = &em->conf.properties.items[i];
		if (entry->line && !entry->used && strncasecmp(entry->key, "em.", 3) == 0)
			WARN(entry, "has no effect: a file can set only jitPath, for compilers in "
				    "the chains");
	}
}

int pi_em_configure(struct pi_em *em, struct pi_err *err)
{
	const struct pi_emconf_entry *entry = pi_emconf_find(&em->conf, NULL, "chains", NULL);
	struct names chains;

	if (!entry)
		return pi_fail(err, EINVAL, "%s: the key chains is missing", em->conf.name);

	int rc = read_names(em, entry, &chains, err);
	if (rc == 0 && chains.count == 0)
		return FAIL(entry, "there must be a chain");
	for (size_t i = 0; rc == 0 && i < chains.count; i++)
		rc = add_chain(em, chains.items[i], err);
	if (rc == 0)
		warn_of_unused(em, err);
	return rc;
}
