/* Moves methods along their chains. Each static function here is called with the lock. */
#include <inttypes.h>
#include <stdarg.h>

#include "em/core/profile.h"

#define LINE_SIZE 512

/* Adds a line to what em_explain() says. */
__attribute__((format(printf, 2, 3))) static void tell(struct pi_em_method *method,
						       const char *format, ...)
{
	char line[LINE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	size_t used = method->story ? strlen(method->story) : 0;
	char *story = realloc(method->story, used + strlen(line) + 2);
	if (story) {
		sprintf(story + used, "%s\n", line);
		method->story = story;
	}
}

static JIT_Result compile_with(struct pi_em *em, struct pi_em_method *method, struct pi_em_jit *jit,
			       const char *reason)
{
	method->compiler = jit;
	pthread_mutex_unlock(&em->lock);
	if (em->listener)
		em->listener->compiling(&method->info, jit->name, reason);

	JIT_Result result = em->host.compile
				    ? em->host.compile(em->host.context, method->handle, jit)
				    : jit->calls.compile_method(jit, method->handle);
	if (em->listener)
		em->listener->compiled(result);
	pthread_mutex_lock(&em->lock);
	method->compiler = NULL;
	tell(method, "%s %s", jit->name, result == JIT_SUCCESS ? "compiled it" : "failed");
	return result;
}

/* Tries the chain's compilers from that position on. */
static bool compile_from(struct pi_em *em, struct pi_em_method *method,
			 const struct pi_em_chain *chain, size_t position, const char *reason)
{
	for (; position < chain->jits.count; position++) {
		if (compile_with(em, method, chain->jits.items[position], reason) == JIT_SUCCESS) {
			method->chain = chain;
			method->position = position;
			pthread_cond_broadcast(&em->changed);
			return true;
		}
	}
	return false;
}

static bool accepts(const struct pi_em_chain *chain, struct pi_em_method *method)
{
	for (size_t i = 0; i < chain->filters.count; i++) {
		const struct pi_em_filter *filter = &chain->filters.items[i];
		if (pi_em_filter_matches(filter, &method->info, method->ordinal)) {
			tell(method, "chain %s %s it by the filter %s on line %u", chain->name,
			     filter->accepts ? "accepts" : "rejects", filter->text, filter->line);
			return filter->accepts;
		}
	}
	tell(method, "chain %s accepts it, as no filter matches", chain->name);
	return true;
}

static void recompile(struct pi_em *em, struct pi_em_method *method, struct pi_em_profile *profile)
{
	struct pi_em_collector *collector = profile->collector;
	struct pi_em_jit *jit = collector->generator;
	char reason[LINE_SIZE];

	snprintf(reason, sizeof(reason),
		 "%s found it hot: %" PRIu64 " entries (threshold %u), %" PRIu64
		 " %s (threshold %u)",
		 collector->name, pi_em_profile_entries(profile), collector->entry_threshold,
		 pi_em_profile_busiest(profile),
		 collector->type == EM_PCTYPE_EDGE ? "on an edge" : "backedges",
		 collector->backedge_threshold);
	tell(method, "%s", reason);
	if (jit->calls.profile_notification_callback) {
		pthread_mutex_unlock(&em->lock);
		jit->calls.profile_notification_callback(jit, collector, method->handle);
		pthread_mutex_lock(&em->lock);
	}
	if (!compile_from(em, method, method->chain, method->position + 1, reason))
		tell(method, "it stays with %s, as no later compiler took it", jit->name);
}

/* A profile of the present code that is ready. The others of that code are not waited for. */
static struct pi_em_profile *take_ready(struct pi_em_method *method)
{
	struct pi_em_profile *found = method->chain ? method->profiles : NULL;

	while (found &&
	       (!found->ready || found->handled ||
		found->collector->generator != method->chain->jits.items[method->position]))
		found = found->next;
	for (struct pi_em_profile *other = method->profiles; found && other; other = other->next)
		other->handled |= other->collector->generator == found->collector->generator;
	return found;
}

static void claim(struct pi_em_method *method)
{
	method->busy = true;
	method->worker = pthread_self();
}

/* New code can get hot before its compiler has returned. That request has waited for this. */
static void finish(struct pi_em *em, struct pi_em_method *method)
{
	for (struct pi_em_profile *profile; (profile = take_ready(method));)
		recompile(em, method, profile);
	method->busy = false;
	pthread_cond_broadcast(&em->changed);
}

void pi_em_promote(struct pi_em *em, struct pi_em_method *method)
{
	if (method->busy)
		return;
	claim(method);
	finish(em, method);
}

static void compile_first(struct pi_em *em, struct pi_em_method *method)
{
	claim(method);
	method->ordinal = method->ordinal ?: ++em->requests;
	free(pi_take(method->story));
	tell(method, "it is request %" PRIu64, method->ordinal);
	for (size_t i = 0; i < em->chains.count && !method->chain; i++)
		if (accepts(&em->chains.items[i], method))
			compile_from(em, method, &em->chains.items[i], 0, "first compilation");
	if (!method->chain)
		tell(method, "no chain is left, so it has no code");
	finish(em, method);
}

static bool is_getting_first_code(const struct pi_em_method *method)
{
	return method && !method->chain && method->busy;
}

/* A compiler may ask for its own method, or for one whose compiler has asked for that. */
static bool would_await_itself(const struct pi_em *em, const struct pi_em_method *method)
{
	while (is_getting_first_code(method)) {
		const struct pi_em_waiter *waiter = em->waiters;
		if (pthread_equal(method->worker, pthread_self()))
			return true;
		while (waiter && !pthread_equal(waiter->thread, method->worker))
			waiter = waiter->next;
		method = waiter ? pi_map_get(&em->methods, (uintptr_t)waiter->method) : NULL;
	}
	return false;
}

static void await_change(struct pi_em *em, Method_Handle method)
{
	struct pi_em_waiter self = { pthread_self(), method, em->waiters }, **at = &em->waiters;

	*at = &self;
	pthread_cond_wait(&em->changed, &em->lock);
	while (*at != &self)
		at = &(*at)->next;
	*at = self.next;
}

JIT_Result em_compile_method(EM_Handle handle, Method_Handle key)
{
	struct pi_em *em = handle;
	struct pi_em_method *method = pi_em_lock_method(em, key);

	while (is_getting_first_code(method) && !would_await_itself(em, method)) {
		await_change(em, key);
		method = pi_map_get(&em->methods, (uintptr_t)key);
	}
	if (method && !method->chain && !method->busy)
		compile_first(em, method);

	JIT_Result result = method && method->chain ? JIT_SUCCESS : JIT_FAILURE;
	pthread_mutex_unlock(&em->lock);
	return result;
}

JIT_Result em_execute_method(EM_Handle handle, Method_Handle method, void *result, void *arguments)
{
	struct pi_em *em = handle;

	if (!em->host.execute || em_compile_method(em, method) != JIT_SUCCESS)
		return JIT_FAILURE;
	em->host.execute(em->host.context, method, result, arguments);
	return JIT_SUCCESS;
}
