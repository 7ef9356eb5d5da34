/* The evidence from samples: what each stack was doing, and for which of the user's functions. */
#include <fnmatch.h>

#include "base/clock.h"
#include "format/unsampled.h"
#include "read/query/own_code.h"
#include "read/views/explain/evidence.h"

/* A method is being recompiled if it falls into a slower tier so often in each third, and its
 * time there does not die down. */
#define LEAST_FALLS 2

/* A wait that lasts to the end is stuck if it has taken this long, and a third of the range. */
#define LEAST_STUCK_NS (2 * PI_SECOND)
/* At the end of a launched program, its threads go one after the other. */
#define LAST_MOMENTS_NS (500 * PI_MS)

#define LONGEST_CLASS 200

enum sign {
	IS_KNOWN = 1 << 0,
	IS_OWN = 1 << 1,
	THROWS = 1 << 2,
	INVALIDATES = 1 << 3,
	STALLS = 1 << 4,
	IS_PINNED = 1 << 5,
	TAKES_LOCK = 1 << 6,
	STOPS_ALL = 1 << 7,
	COLLECTS = 1 << 8,
	IS_OWN_LOCK = 1 << 9,
};

static const struct {
	const char *pattern;
	enum sign sign;
} signs[] = {
	{ "java.lang.Throwable.<init>", THROWS },
	{ "java.lang.Throwable.fillInStackTrace", THROWS },
	{ "OptoRuntime::handle_exception_C*", THROWS },
	{ "OptoRuntime::rethrow_C", THROWS },
	{ "*exception_handler_for_*", THROWS },
	{ "__cxa_throw", THROWS },
	{ "_Unwind_Resume", THROWS },
	{ "MHN_setCallSiteTarget*", INVALIDATES },
	{ "Deoptimization::deoptimize_all_marked", INVALIDATES },
	{ "DeoptimizationScope::deoptimize_marked", INVALIDATES },
	{ "VMThread::execute", STOPS_ALL },
	{ "java.lang.Runtime.gc", COLLECTS },
	{ "ObjectMonitor::[eE]nter*", TAKES_LOCK },
	{ "java.util.concurrent.locks.*Lock*.lock", TAKES_LOCK },
	{ "java.util.concurrent.locks.*Lock*.lockInterruptibly", TAKES_LOCK },
	{ "*pthread_mutex_lock*", TAKES_LOCK },
	{ "InstanceKlass::initialize_impl", TAKES_LOCK },
};

/* Of a function. */
struct notes {
	unsigned signs;
	uint8_t tier; /* in its latest sample */
	uint32_t falls[PI_THIRDS];
	uint64_t slow_ns[PI_THIRDS];
	uint32_t deoptimizations[PI_THIRDS];
	uint64_t leaked_bytes; /* with its callees */
	uint64_t progress_ns;  /* when a thread last got a lock that it waited for here */
};

struct waiter {
	uint32_t function; /* label; 0 while it does not wait for a lock */
	uint64_t from_ns, to_ns;
};

#define LEAK_CALLERS 4

struct leak {
	uint32_t functions[LEAK_CALLERS]; /* the innermost own ones, or 0 */
	unsigned third;
	uint64_t bytes;
};

struct pass {
	struct pi_evidence *evidence;
	struct pi_scan *scan;
	PI_VECTOR(struct notes) by_label;
	PI_VECTOR(struct waiter) waiters;
	PI_VECTOR(struct leak) leaks;
	struct pi_map by_thread; /* places in that, from 1 */
	bool failed;
};

/* What a sample's frames tell. */
struct reading {
	const struct pi_path *path;
	uint64_t time_ns;
	unsigned signs;		 /* of the frames below the innermost own one */
	uint32_t own, own_frame; /* that one's label and frame, or 0 */
};

static const char *name_of(const struct pass *pass, uint32_t label)
{
	return pi_label(&pass->scan->labels, label)->name;
}

/* As PostgreSQL's XactLockTableWait, InnoDB's lock_wait_suspend_thread or Rust's lock_slow.
 * Python's locks also serve as events, for which idle threads wait. */
static bool is_named_as_lock(const char *name)
{
	static const char *const patterns[] = { "*Lock*Acquire*",  "*Lock*Wait*",
						"*LockSlow*",	   "lock_wait*",
						"*[_:]lock_wait*", "*[_:]lock_acquire*",
						"*[_:]lock_slow*" };

	for (size_t i = 0; i < PI_COUNT(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return !strstr(name, "PyThread");
	return false;
}

static unsigned signs_of(struct pass *pass, uint32_t id)
{
	struct notes *notes = &pass->by_label.items[id];
	const struct pi_label *label = pi_label(&pass->scan->labels, id);

	if (notes->signs)
		return notes->signs;
	notes->signs =
		IS_KNOWN | (pi_is_own_code(label->kind, label->name, label->module) ? IS_OWN : 0);
	for (size_t i = 0; i < PI_COUNT(signs); i++)
		if (fnmatch(signs[i].pattern, label->name, 0) == 0)
			notes->signs = (notes->signs & ~IS_OWN) | signs[i].sign;

	if (notes->signs & IS_OWN && label->kind == PI_FUNCTION_NATIVE &&
	    is_named_as_lock(label->name))
		notes->signs |= IS_OWN_LOCK;

	const char *wait = pi_notable_wait(label->name);
	if (wait && !(notes->signs & IS_OWN))
		notes->signs |= strcmp(wait, PI_STALL) == 0 ? STALLS : IS_PINNED;
	return notes->signs;
}

static struct reading read_path(struct pass *pass, const struct pi_path *path)
{
	struct reading reading = { path,
				   pi_since_start(&pass->scan->summary, path->record->time_ns), 0,
				   0, 0 };

	for (uint32_t i = path->depth; i-- > path->first_frame && !reading.own;) {
		unsigned found = signs_of(pass, path->labels[i]);

		/* An own constructor is part of the throw or the allocation that its caller wanted.
		 */
		bool makes = reading.signs & THROWS || pi_counts_bytes(pass->scan->event);
		if (found & IS_OWN &&
		    !(makes && strstr(name_of(pass, path->labels[i]), ".<init>")) &&
		    !(reading.signs & IS_PINNED && pi_only_waits(name_of(pass, path->labels[i])))) {
			reading.own = path->labels[i];
			reading.own_frame = path->frames[i - path->first_frame];
		}
		reading.signs |= found;
	}
	return reading;
}

static void blame(struct pass *pass, enum pi_cost cost, uint32_t label, uint64_t amount)
{
	struct pi_blame *sum = &pass->evidence->costs[cost];
	const char *name = label ? name_of(pass, label) : NULL;

	sum->total += amount;
	pass->failed |= name && amount > 0 &&
			!pi_tally_add(&sum->functions, name, strlen(name) + 1, amount);
}

static bool thread_matches(const struct pass *pass, const struct pi_record *record,
			   const char *const *prefixes)
{
	const char *name = pi_thread_name(&pass->scan->summary, record->pid, record->tid);

	while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0)
		prefixes++;
	return *prefixes;
}

static bool is_held_up(const struct pi_evidence *evidence, uint32_t pid, uint64_t time_ns)
{
	const struct pi_map_slot *slot = pid ? pi_map_find(&evidence->by_pid, pid) : NULL;
	const struct pi_process_evidence *process =
		slot ? &evidence->processes.items[slot->number - 1] : NULL;
	size_t low = 0, count = process ? process->hold_ups.count : 0;

	for (size_t high = count; low < high;) {
		size_t middle = (low + high) / 2;

		if (process->hold_ups.items[middle].to_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count && process->hold_ups.items[low].from_ns <= time_ns;
}

static void follow_tier(struct pass *pass, const struct reading *reading)
{
	const struct pi_frame *frame = pi_names_frame(pass->scan->labels.names, reading->own_frame);
	struct notes *notes = &pass->by_label.items[reading->own];

	if (frame->tier == PI_TIER_NONE || frame->tier == PI_TIER_JNI)
		return;
	/* What is inlined in one caller may be in any compiled tier for another. */
	if (frame->inlined) {
		notes->tier = PI_TIER_C1;
		return;
	}
	notes->falls[pi_third_of(pass->evidence, reading->time_ns)] += frame->tier < notes->tier;
	notes->slow_ns[pi_third_of(pass->evidence, reading->time_ns)] +=
		frame->tier < PI_TIER_C2 ? reading->path->value : 0;
	notes->tier = frame->tier;
}

static void take_cpu(struct pass *pass, const struct reading *reading)
{
	static const char *const compilers[] = { "C1 Compiler", "C2 Compiler", "JVMCI", NULL };
	static const char *const collectors[] = {
		"GC Thread", "GC task thread", "G1 ",	  "ParGC",	"Gang worker", "CMS ",
		"ZWorker",   "ZDriver",	       "XWorker", "Shenandoah", NULL
	};
	struct pi_evidence *evidence = pass->evidence;
	const struct pi_path *path = reading->path;
	uint32_t leaf = path->labels[path->depth - 1];

	if (pi_is_unsampled_leaf(name_of(pass, leaf))) {
		evidence->unsampled_ns += path->value;
		if (strcmp(name_of(pass, leaf), PI_UNSAMPLED_KERNEL_FRAME) == 0)
			evidence->unsampled_kernel_ns += path->value;
	} else {
		evidence->cpu_samples += path->weight;
	}
	if (path->depth > path->first_frame &&
	    pi_names_frame(pass->scan->labels.names,
			   path->frames[path->depth - 1 - path->first_frame])
			    ->tier == PI_TIER_INTERPRETER)
		evidence->interpreted_ns += path->value;
	blame(pass, PI_COST_CPU, reading->own, path->value);
	blame(pass, PI_COST_SELF,
	      pi_label(&pass->scan->labels, leaf)->kind < PI_FUNCTION_KINDS ? leaf : 0,
	      path->value);
	if (reading->signs & THROWS)
		blame(pass, PI_COST_THROWING, reading->own, path->value);
	if (reading->signs & INVALIDATES)
		blame(pass, PI_COST_INVALIDATING, reading->own, path->value);
	if (reading->own) {
		follow_tier(pass, reading);
		if (is_held_up(evidence, path->record->pid, reading->time_ns))
			blame(pass, PI_COST_HOLDING_UP, reading->own, path->value);
	} else if (thread_matches(pass, path->record, compilers)) {
		evidence->compiler_ns[pi_third_of(evidence, reading->time_ns)] += path->value;
	} else if (thread_matches(pass, path->record, collectors)) {
		evidence->collector_ns += path->value;
	}
}

static uint32_t least_of(const uint32_t counts[PI_THIRDS])
{
	return PI_MIN(PI_MIN(counts[0], counts[1]), counts[2]);
}

static void take_deoptimization(struct pass *pass, const struct reading *reading)
{
	const struct pi_path *path = reading->path;

	pass->by_label.items[path->labels[path->depth - 1]]
		.deoptimizations[pi_third_of(pass->evidence, reading->time_ns)] += path->weight;
}

static void finish_deoptimizations(struct pass *pass)
{
	for (uint32_t label = 1; label < pass->by_label.count; label++) {
		const uint32_t *counts = pass->by_label.items[label].deoptimizations;

		if (least_of(counts) >= LEAST_FALLS && 3 * counts[2] >= counts[0])
			blame(pass, PI_COST_DEOPTIMIZATIONS, label,
			      counts[0] + counts[1] + counts[2]);
	}
}

static void finish_cpu(struct pass *pass)
{
	const struct pi_tally *counted = &pass->evidence->costs[PI_COST_DEOPTIMIZATIONS].functions;

	for (uint32_t label = 1; label < pass->by_label.count; label++) {
		const struct notes *notes = &pass->by_label.items[label];
		uint64_t slow_ns = notes->slow_ns[0] + notes->slow_ns[1] + notes->slow_ns[2];

		if (slow_ns > 0 && (pi_tally_find(counted, name_of(pass, label),
						  strlen(name_of(pass, label)) + 1) ||
				    (least_of(notes->falls) >= LEAST_FALLS &&
				     3 * notes->slow_ns[2] >= notes->slow_ns[0])))
			blame(pass, PI_COST_RECOMPILED, label, slow_ns);
	}
}

static void follow_waiter(struct pass *pass, const struct reading *reading)
{
	const struct pi_path *path = reading->path;
	struct pi_map_slot *slot =
		pi_map_put(&pass->by_thread, pi_thread_key(path->record->pid, path->record->tid));
	uint32_t function = reading->signs & TAKES_LOCK ? reading->own : 0;

	if (slot && !slot->number && pi_vector_push(&pass->waiters, (struct waiter){ 0 }))
		slot->number = pass->waiters.count;
	if (!slot || !slot->number) {
		pass->failed = true;
		return;
	}

	struct waiter *waiter = &pass->waiters.items[slot->number - 1];
	/* A stack that is unknown, or that of the thread's end, says nothing of the lock. */
	if (!reading->own)
		return;
	if (function != waiter->function) {
		uint64_t *progress_ns = &pass->by_label.items[waiter->function].progress_ns;

		*progress_ns = PI_MAX(*progress_ns, waiter->to_ns);
		*waiter = (struct waiter){ function,
					   reading->time_ns - PI_MIN(path->value, reading->time_ns),
					   0 };
	}
	waiter->to_ns = PI_MAX(waiter->to_ns, reading->time_ns);
}

/* The outermost such function says most about which lock it is. */
static void take_sleep(struct pass *pass, const struct pi_path *path)
{
	for (uint32_t i = path->first_frame; i < path->depth; i++) {
		if (signs_of(pass, path->labels[i]) & IS_OWN_LOCK) {
			blame(pass, PI_COST_OWN_LOCKS, path->labels[i], path->value);
			return;
		}
	}
}

static void take_wall(struct pass *pass, const struct reading *reading)
{
	const struct pi_path *path = reading->path;

	if (reading->own)
		blame(pass, PI_COST_WALL, reading->own, path->value);
	if (reading->signs & (COLLECTS | STOPS_ALL))
		blame(pass, reading->signs & COLLECTS ? PI_COST_COLLECTING : PI_COST_STOPPING,
		      reading->own, path->value);
	if (reading->signs & STALLS)
		blame(pass, PI_COST_STALLED, reading->own, path->value);
	else if (reading->signs & IS_PINNED)
		blame(pass, PI_COST_PINNED, reading->own, path->value);
	else if (reading->signs & INVALIDATES)
		blame(pass, PI_COST_INVALIDATING, reading->own, path->value);
	else if (reading->own && path->state <= PI_STATE_RUNNABLE)
		blame(pass, path->state == PI_STATE_RUNNING ? PI_COST_RUNNING : PI_COST_RUNNABLE,
		      reading->own, path->value);
	else if (reading->own)
		take_sleep(pass, path);
	follow_waiter(pass, reading);
}

static void finish_wall(struct pass *pass)
{
	struct pi_evidence *evidence = pass->evidence;
	uint64_t least_ns =
		PI_MAX(LEAST_STUCK_NS, (evidence->to_ns - evidence->from_ns) / PI_THIRDS);

	for (const struct waiter *waiter = pass->waiters.items;
	     waiter < pi_vector_end(&pass->waiters); waiter++) {
		uint64_t from_ns =
			PI_MAX(waiter->from_ns, pass->by_label.items[waiter->function].progress_ns);

		if (waiter->function && waiter->to_ns + LAST_MOMENTS_NS >= evidence->to_ns &&
		    waiter->to_ns >= from_ns + least_ns) {
			evidence->stuck_threads++;
			blame(pass, PI_COST_STUCK, waiter->function,
			      waiter->to_ns - waiter->from_ns);
		}
	}
}

/* Each thread of a deadlock holds a lock, and its stack is where it waits for the next. */
static void take_holder(struct pass *pass, const struct reading *reading)
{
	const struct pi_path *path = reading->path;
	const struct pi_map_slot *cycles = pi_map_find(
		&pass->evidence->deadlocked, pi_thread_key(path->record->pid, path->record->tid));
	uint32_t taker = pi_lock_taker(&pass->evidence->takers, pass->scan, path);

	if (cycles && cycles->number >= PI_LEAST_CYCLES)
		blame(pass, PI_COST_DEADLOCKED, reading->own ?: taker, path->value);
	if (taker && !(signs_of(pass, taker) & IS_OWN))
		taker = 0;
	if (!taker && !reading->own)
		return;
	blame(pass, PI_COST_LOCK_HOLDS, taker ?: reading->own, path->value);

	/* What the innermost own function has called, or else that itself. The last label is the
	 * lock. */
	uint32_t work = reading->own;
	for (uint32_t i = path->depth - 1;
	     work && i-- > path->first_frame && path->labels[i] != reading->own;)
		work = path->labels[i];
	blame(pass, PI_COST_HOLDERS_WORK, work, path->value);
}

/* A pool's idle threads also wait for a lock, but in no function of the user's. */
static void take_lock(struct pass *pass, const struct reading *reading)
{
	const struct pi_path *path = reading->path;
	char key[LONGEST_CLASS + 1 + sizeof(uint64_t)];

	if (!reading->own)
		return;
	blame(pass, PI_COST_LOCK_WAITS, reading->own, path->value);

	const char *class = name_of(pass, path->labels[path->depth - 1]);
	uint64_t instance = pi_lock_key(pass->scan, path);
	char *end = mempcpy(key, class, strnlen(class, LONGEST_CLASS));
	*end++ = '\0';
	end = mempcpy(end, &instance, sizeof(instance));
	pass->failed |=
		!pi_lock_takers_add(&pass->evidence->takers, pass->scan, path) ||
		!pi_tally_add(&pass->evidence->locks, key, (size_t)(end - key), path->value);
}

static void take_pinned(struct pass *pass, const struct reading *reading)
{
	blame(pass, PI_COST_PINNED, reading->own, reading->path->value);
}

static void take_stall(struct pass *pass, const struct reading *reading)
{
	blame(pass, PI_COST_STALLED, reading->own, reading->path->value);
}

static void take_exception(struct pass *pass, const struct reading *reading)
{
	const struct pi_path *path = reading->path;

	blame(pass, PI_COST_EXCEPTIONS, reading->own, path->value);
	blame(pass, PI_COST_EXCEPTION_CLASSES, path->labels[path->depth - 1], path->value);
}

/* A program may be all library. */
static uint32_t innermost_outside_jdk(const struct pass *pass, const struct pi_path *path)
{
	for (uint32_t i = path->depth - 1; i-- > path->first_frame;) {
		const struct pi_label *label = pi_label(&pass->scan->labels, path->labels[i]);

		if (label->kind == PI_FUNCTION_JAVA && strncmp(label->name, "java.", 5) != 0 &&
		    strncmp(label->name, "jdk.", 4) != 0 && !strstr(label->name, ".<init>"))
			return path->labels[i];
	}
	return 0;
}

static void take_alloc(struct pass *pass, const struct reading *reading)
{
	const struct pi_path *path = reading->path;

	blame(pass, PI_COST_ALLOCATED_BYTES, reading->own ?: innermost_outside_jdk(pass, path),
	      path->value);
	if (pi_third_of(pass->evidence, reading->time_ns) == PI_THIRDS - 1)
		blame(pass, PI_COST_LATE_BYTES, reading->own, path->value);
}

static void take_live(struct pass *pass, const struct reading *reading)
{
	blame(pass, PI_COST_LIVE_BYTES, reading->own, reading->path->value);
}

/* What the JVM keeps for itself, as for a class that it loads, is not its caller's leak. */
static bool is_for_jvm(const struct pass *pass, const struct pi_path *path)
{
	bool in_jvm = false;

	for (uint32_t i = path->depth; i-- > path->first_frame;) {
		const struct pi_label *label = pi_label(&pass->scan->labels, path->labels[i]);

		if (label->kind == PI_FUNCTION_JAVA)
			return in_jvm && !strstr(label->name, "Unsafe.");
		in_jvm |= strcmp(label->module, "libjvm.so") == 0;
	}
	return in_jvm;
}

static struct leak read_block(struct pass *pass, const struct reading *reading)
{
	const struct pi_path *path = reading->path;
	struct leak leak = { .third = pi_third_of(pass->evidence, reading->time_ns),
			     .bytes = path->value };

	for (uint32_t i = path->depth, count = 0; count < LEAK_CALLERS && i-- > path->first_frame;)
		if (signs_of(pass, path->labels[i]) & IS_OWN &&
		    (count == 0 || leak.functions[count - 1] != path->labels[i]))
			leak.functions[count++] = path->labels[i];
	return leak;
}

static void take_malloc(struct pass *pass, const struct reading *reading)
{
	struct leak block = read_block(pass, reading);

	for (size_t i = 0; i < LEAK_CALLERS; i++)
		blame(pass, PI_COST_NATIVE_BYTES, block.functions[i], block.bytes);
}

static void take_leak(struct pass *pass, const struct reading *reading)
{
	struct leak leak = read_block(pass, reading);

	if (!leak.functions[0] || is_for_jvm(pass, reading->path))
		return;
	for (size_t i = 0; i < LEAK_CALLERS; i++)
		pass->by_label.items[leak.functions[i]].leaked_bytes += leak.bytes;
	pass->failed |= !pi_vector_push(&pass->leaks, leak);
}

static double share_leaked(const struct pass *pass, uint32_t label)
{
	const char *name = name_of(pass, label);
	const struct pi_sum *all = pi_tally_find(
		&pass->evidence->costs[PI_COST_NATIVE_BYTES].functions, name, strlen(name) + 1);

	return all ? PI_MIN((double)pass->by_label.items[label].leaked_bytes / (double)all->value,
			    1)
		   : 1;
}

/* A helper's other callers free their blocks, so the one to blame keeps a far greater part. */
static void finish_leaks(struct pass *pass)
{
	for (const struct leak *leak = pass->leaks.items; leak < pi_vector_end(&pass->leaks);
	     leak++) {
		uint32_t culprit = leak->functions[0];

		for (size_t i = 1; i < LEAK_CALLERS && leak->functions[i]; i++)
			if (share_leaked(pass, leak->functions[i]) >
			    1.5 * share_leaked(pass, culprit))
				culprit = leak->functions[i];
		blame(pass, PI_COST_LEAKED_BYTES, culprit, leak->bytes);
		if (leak->third > 0)
			blame(pass, PI_COST_LEAKED_BYTES + leak->third, culprit, leak->bytes);
	}
}

/* Deoptimisations come before CPU time, waiters before holders, and malloc before leaks. */
static const struct rule {
	enum pi_unit unit;
	uint32_t trait;
	void (*take)(struct pass *pass, const struct reading *reading);
	void (*finish)(struct pass *pass);
} rules[] = {
	{ PI_UNIT_COUNT, PI_TRAIT_DEOPTIMIZATIONS, take_deoptimization, finish_deoptimizations },
	{ PI_UNIT_COUNT, PI_TRAIT_EXCEPTIONS, take_exception, NULL },
	{ PI_UNIT_CPU_NS, 0, take_cpu, finish_cpu },
	{ PI_UNIT_WALL_NS, 0, take_wall, finish_wall },
	{ PI_UNIT_WAIT_NS, PI_TRAIT_LOCK_WAITS, take_lock, NULL },
	{ PI_UNIT_WAIT_NS, PI_TRAIT_LOCK_HOLDERS, take_holder, NULL },
	{ PI_UNIT_WAIT_NS, PI_TRAIT_PINNED, take_pinned, NULL },
	{ PI_UNIT_WAIT_NS, PI_TRAIT_STALLS, take_stall, NULL },
	{ PI_UNIT_BYTES, PI_TRAIT_NATIVE_BLOCKS, take_malloc, NULL },
	{ PI_UNIT_BYTES, PI_TRAIT_SURVIVORS | PI_TRAIT_NATIVE_BLOCKS, take_leak, finish_leaks },
	{ PI_UNIT_BYTES, PI_TRAIT_SURVIVORS, take_live, NULL },
	{ PI_UNIT_BYTES, PI_TRAIT_ALLOCATIONS, take_alloc, NULL },
};

static int run_pass(struct pi_evidence *evidence, const struct pi_event_summary *event,
		    const struct rule *rule, struct pi_err *err)
{
	struct pi_query query = evidence->scan->query;
	struct pi_path path;
	int rc = 1;

	query.event = event->event.name;
	query.metric = pi_counts_bytes(event)	     ? PI_METRIC_BYTES
		       : rule->unit == PI_UNIT_COUNT ? PI_METRIC_SAMPLES
						     : PI_METRIC_NS;
	query.grouping = PI_GROUP_NONE;
	query.states = 0;
	query.in_own_unit = false;
	query.detail =
		(struct pi_label_detail){ .modules = true, .spelling = query.detail.spelling };

	struct pass pass = { .evidence = evidence, .scan = pi_scan_again(evidence->scan, &query) };
	while (pass.scan && !pass.failed && (rc = pi_scan_next(pass.scan, &path, err)) > 0 &&
	       pi_vector_extend(&pass.by_label, pass.scan->labels.all.count + 1) &&
	       pass.by_label.items) {
		struct reading reading = read_path(&pass, &path);

		rule->take(&pass, &reading);
	}
	if (rc == 0 && rule->finish)
		rule->finish(&pass);
	pi_scan_free(pass.scan);
	free(pass.by_label.items);
	free(pass.waiters.items);
	free(pass.leaks.items);
	pi_map_clear(&pass.by_thread);
	return rc > 0 || pass.failed ? pi_fail(err, ENOMEM, "out of memory") : rc;
}

int pi_gather_stacks(struct pi_evidence *evidence, struct pi_err *err)
{
	const struct pi_summary *summary = &evidence->scan->summary;
	uint32_t done = 0;
	int rc = 0;

	for (const struct rule *rule = rules; rule < rules + PI_COUNT(rules); rule++) {
		for (size_t i = 0; rc == 0 && i < summary->event_count; i++) {
			const struct pi_event_summary *event = &summary->events[i];

			if (!(done >> i & 1) && event->event.unit == rule->unit &&
			    (event->event.traits & (rule->trait | PI_TRAIT_SURVIVORS)) ==
				    rule->trait) {
				done |= 1u << i;
				rc = run_pass(evidence, event, rule, err);
			}
		}
	}
	return rc;
}
