/* A manager's life, and its ticks. */
#include "em/core/manager.h"

#include "base/clock.h"
#include "base/text.h"
#include "em/core/profile.h"

#define SUFFIX ".emconf"

void pi_em_warn(const struct pi_em *em, const char *message)
{
	if (em->host.warn) {
		em->host.warn(em->host.context, message);
		return;
	}
	fputs("em: ", stderr);
	pi_print_safe(stderr, message);
	fputc('\n', stderr);
}

static bool is_due(const struct pi_em_collector *collector, uint64_t tick)
{
	uint64_t first = PI_MAX(collector->first_check, 1);

	return collector->is_polled && tick >= first && (tick - first) % collector->period == 0;
}

void em_tick(EM_Handle handle)
{
	struct pi_em *em = handle;
	PI_VECTOR(uintptr_t) hot = { 0 };

	pthread_mutex_lock(&em->lock);
	em->ticks++;
	for (size_t i = 0; i < em->collectors.count; i++) {
		const struct pi_em_collector *collector = em->collectors.items[i];
		if (!is_due(collector, em->ticks))
			continue;
		for (struct pi_map_slot *at = NULL; (at = pi_map_next(&collector->profiles, at));) {
			struct pi_em_profile *profile = at->pointer;
			if (!profile->ready && pi_em_profile_is_hot(profile) &&
			    pi_vector_push(&hot, at->key))
				profile->ready = true;
		}
	}
	/* By handle, since any of them may be unloaded while another is compiled. */
	for (size_t i = 0; i < hot.count && !em->stopping; i++) {
		struct pi_em_method *method = pi_map_get(&em->methods, hot.items[i]);
		if (method)
			pi_em_promote(em, method);
	}
	pthread_mutex_unlock(&em->lock);
	free(hot.items);
}

/* False once the manager is being freed. */
static bool await_tick(struct pi_em *em)
{
	struct timespec until = pi_timespec(pi_clock_ns(CLOCK_MONOTONIC) + EM_TICK_MS * PI_MS);

	pthread_mutex_lock(&em->lock);
	while (!em->stopping && pthread_cond_timedwait(&em->changed, &em->lock, &until) == 0)
		continue;

	bool goes_on = !em->stopping;
	pthread_mutex_unlock(&em->lock);
	return goes_on;
}

static void *run_ticks(void *em)
{
	pthread_setname_np(pthread_self(), "em ticks");
	while (await_tick(em))
		em_tick(em);
	return NULL;
}

static int start_ticker(struct pi_em *em, struct pi_err *err)
{
	int code = pthread_create(&em->ticker, NULL, run_ticks, em);

	em->has_ticker = code == 0;
	return code ? pi_fail(err, code, "cannot start the tick thread: %s", strerror(code)) : 0;
}

static int read_configuration(struct pi_em *em, struct pi_err *err)
{
	const EM_Options *host = &em->host;
	PI_CLEANUP(free) char *path = NULL;

	for (const char *const *at = host->properties; at && *at; at++) {
		int rc = pi_emconf_add_property(&em->conf, *at, err);
		if (rc < 0)
			return rc;
	}

	const char *name = pi_emconf_property(&em->conf, "em.properties");
	if (!name && host->config)
		return pi_emconf_parse(&em->conf, "config", host->config, err);
	name = name ?: "client";

	bool is_path = strchr(name, '/');
	bool is_whole = strcasecmp(strrchr(name, '.') ?: "", SUFFIX) == 0 ||
			(is_path && access(name, F_OK) == 0);
	if (asprintf(&path, "%s%s%s%s", is_path ? "" : host->directory, is_path ? "" : "/", name,
		     is_whole ? "" : SUFFIX) < 0) {
		path = NULL;
		return pi_fail(err, ENOMEM, "out of memory");
	}
	return pi_emconf_read(&em->conf, path, err);
}

int pi_em_new(const EM_Options *options, const struct pi_em_listener *listener, EM_Handle *out,
	      struct pi_err *err)
{
	pthread_condattr_t monotonic;

	if (!options || options->size < offsetof(EM_Options, compile) || !options->describe)
		return pi_fail(err, EINVAL, "EM_Options needs its `size` and `describe`");

	struct pi_em *em = calloc(1, sizeof(*em));
	if (!em)
		return pi_fail(err, ENOMEM, "out of memory");
	memcpy(&em->host, options, PI_MIN(options->size, sizeof(em->host)));
	em->host.directory = em->host.directory ?: ".";
	em->listener = listener;
	pthread_mutex_init(&em->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&em->changed, &monotonic);
	pthread_condattr_destroy(&monotonic);

	int rc = read_configuration(em, err) ?: pi_em_configure(em, err);
	if (rc == 0 && em->host.tick_thread)
		rc = start_ticker(em, err);
	if (rc < 0)
		em_free(em);
	else
		*out = em;
	return rc;
}

void em_free(EM_Handle handle)
{
	struct pi_em *em = handle;

	if (!em)
		return;
	pthread_mutex_lock(&em->lock);
	em->stopping = true;
	pthread_cond_broadcast(&em->changed);
	pthread_mutex_unlock(&em->lock);
	if (em->has_ticker)
		pthread_join(em->ticker, NULL);
	for (size_t i = em->jits.count; i-- > 0;)
		pi_em_jit_stop(em->jits.items[i]);
	for (struct pi_map_slot *slot = NULL; (slot = pi_map_next(&em->methods, slot));)
		pi_em_method_free(em, slot->pointer);
	for (size_t i = 0; i < em->collectors.count; i++)
		pi_map_clear(&em->collectors.items[i]->profiles);
	for (size_t i = 0; i < em->chains.count; i++) {
		free(em->chains.items[i].jits.items);
		free(em->chains.items[i].filters.items);
	}
	free(em->chains.items);
	free(em->jits.items);
	free(em->collectors.items);
	pi_map_clear(&em->methods);
	pi_em_chunks_clear(&em->chunks);
	pi_emconf_clear(&em->conf);
	pthread_cond_destroy(&em->changed);
	pthread_mutex_destroy(&em->lock);
	free(em);
}

const char *em_get_property(EM_Handle handle, const char *key)
{
	const struct pi_em *em = handle;

	return pi_emconf_property(&em->conf, key);
}

const EM_VM_Interface *em_get_interface(const char *name)
{
	static const EM_VM_Interface table = {
		em_execute_method,
		em_compile_method,
		em_register_code_chunk,
		em_lookup_code_chunk,
		em_unregister_code_chunk,
		em_tick,
		em_unload,
	};

	return name && strcmp(name, OPEN_INTF_EM_VM) == 0 ? &table : NULL;
}
