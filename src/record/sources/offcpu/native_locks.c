#include "record/sources/offcpu/native_locks.h"

#include "base/hash.h"
#include "base/random.h"
#include "format/vitals.h"
#include "record/sources/offcpu/lock_kinds.h"
#include "record/sources/offcpu/thread_table.h"

#define MOST_NUMBERED 4096
#define STAND_IN_NS (2 * PI_SECOND)

/* The holder during a long wait is looked at this often. */
#define SIGHTING_EVERY_NS (20 * PI_MS)
#define SIGHTINGS_A_TICK 16
#define LONGEST_CYCLE 16

enum role {
	WAITER,
	HOLDER
};

struct pi_native_lock {
	uint64_t address;
	uint32_t frame;
	enum pi_lock_kind kind;
	/* When one of its users last blocked or ran again. Without that, a lock cannot change
	 * hands and be marked as contended again. */
	uint64_t changed_ns;
	/* The latest look at its holder, which all its waiters share. */
	uint64_t tick_ns;
	uint32_t owner;
	struct pi_lock_holder holder; /* the latest whose stack is known */
	uint64_t holder_ns;
};

static uint32_t stub_frame(struct pi_names *names, const char *name, uint32_t position)
{
	struct pi_function function = { .kind = PI_FUNCTION_STUB,
					.name = pi_names_add_string(names, name, strlen(name)) };

	return pi_names_add_frame(
		names, (struct pi_frame){ .function = pi_names_add_function(names, function),
					  .position = position });
}

static struct pi_native_lock *lock_at(struct pi_thread_table *table, struct pi_target *target,
				      enum pi_lock_kind kind, uint64_t address)
{
	struct pi_native_locks *locks = &table->locks;
	uint64_t key = pi_hash_mix(address, (uint64_t)target->pid) | 1;
	struct pi_map_slot *slot = pi_map_put(&locks->by_address, key);

	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;

	struct pi_native_lock *lock = pi_arena_alloc(&table->stacks.arena, sizeof(*lock));
	struct pi_map_slot *number = locks->numbers.count < MOST_NUMBERED
					     ? pi_map_put(&locks->numbers, key)
					     : pi_map_find(&locks->numbers, key);
	if (!lock)
		return NULL;
	if (number && !number->number)
		number->number = locks->numbers.count;
	*lock = (struct pi_native_lock){
		.address = address,
		.kind = kind,
		.frame = stub_frame(table->recording->modules.names,
				    number ? pi_lock_name(target->process, kind, address)
					   : pi_lock_type_name(kind),
				    number ? (uint32_t)number->number : 0),
	};
	return slot->pointer = lock;
}

/* When the thread's wait began, or else the earliest time at which it is known to have waited. */
static uint64_t waiting_since_ns(const struct pi_thread_table *table,
				 const struct pi_wall_thread *thread)
{
	return table->recording->perf.switch_rings && thread->switches.activity == PI_BLOCKED
		       ? thread->switches.since_ns
		       : thread->lock.seen_ns;
}

void pi_native_lock_seen(struct pi_thread_table *table, struct pi_thread_entry *entry,
			 struct pi_wall_stack *stack, struct pi_futex_call call, uint64_t time_ns)
{
	struct pi_lock_wait *wait = &entry->wall.lock;

	if (table->locks.event < 0)
		return;
	if (call.address && stack->lock_kind == PI_LOCK_UNJUDGED)
		stack->lock_kind = pi_lock_kind_of(table->recording->modules.names, stack, call);

	struct pi_target *target = pi_map_get(&table->recording->targets, entry->pid);
	if (!call.address || stack->lock_kind == PI_NO_LOCK || !target) {
		wait->lock = NULL;
		return;
	}
	if (!wait->seen_ns)
		wait->credits[WAITER] = wait->credits[HOLDER] =
			pi_random(&table->seed) %
			table->recording->plan.events[table->locks.event].interval;

	struct pi_native_lock *lock = lock_at(table, target, stack->lock_kind,
					      pi_lock_address(stack->lock_kind, call.address));
	if (lock != wait->lock || !entry->wall.is_idle)
		wait->holder = (struct pi_lock_holder){ 0 };
	stack->lock = wait->lock = wait->last_lock = lock;
	wait->seen_ns = time_ns;
}

void pi_native_lock_on_switch(struct pi_lock_wait *wait, uint64_t time_ns)
{
	if (wait->last_lock)
		wait->last_lock->changed_ns = PI_MAX(wait->last_lock->changed_ns, time_ns);
}

static void add_sample(struct pi_thread_table *table, struct pi_thread_entry *entry, enum role role,
		       const struct pi_native_lock *lock, struct pi_lock_holder thread, uint64_t ns,
		       uint64_t end_ns)
{
	struct pi_recording *recording = table->recording;
	struct pi_target *target = pi_map_get(&recording->targets, entry->pid);
	uint64_t interval = recording->plan.events[table->locks.event].interval;
	uint64_t total = entry->wall.lock.credits[role] + ns;
	pi_frame_list *frames = &table->locks.frames;
	const struct pi_wall_stack *stack = thread.stack;

	entry->wall.lock.credits[role] = total % interval;
	if (total < interval || !target || !stack || !lock->frame ||
	    !pi_vector_reserve(frames, (size_t)stack->depth + 1))
		return;
	memcpy(frames->items, stack->frames, stack->depth * sizeof(*frames->items));
	frames->items[stack->depth] = lock->frame;

	const struct pi_thread_entry *holder = pi_thread_table_find(table, thread.tid);
	struct pi_record record = {
		.type = PI_RECORD_SAMPLE,
		.time_ns = end_ns,
		.pid = entry->pid,
		.tid = holder && holder->pid == entry->pid ? thread.tid : entry->tid,
		.sample = { .event = (uint32_t)(role == WAITER ? table->locks.event
							       : table->locks.holders_event),
			    .weight = (uint32_t)PI_MIN(total / interval, UINT32_MAX),
			    .status = stack->status,
			    .depth = stack->depth + 1,
			    .frames = frames->items },
	};
	pi_target_announce(recording, target, record.tid, NULL, end_ns);
	pi_recording_add_sample(recording, &record);
}

static struct pi_lock_holder nobody(struct pi_thread_table *table, const char *why)
{
	pi_frame_list *frames = &table->recording->frames;
	uint32_t frame = stub_frame(table->recording->modules.names, why, 0);

	frames->count = 0;
	return (struct pi_lock_holder){ .stack = frame && pi_vector_push(frames, frame)
							 ? pi_wall_stack_of(table, PI_STACK_WHOLE,
									    true)
							 : NULL };
}

/* Long waits are easier to catch a holder in, so theirs must not stand for those of short ones. */
static struct pi_lock_holder holder_during(struct pi_thread_table *table,
					   const struct pi_native_lock *lock,
					   struct pi_lock_holder seen, uint64_t length_ns,
					   uint64_t end_ns)
{
	uint64_t key = pi_hash_mix((uintptr_t)lock, (uint64_t)__builtin_clzll(length_ns | 1) / 3);
	struct pi_known_holder *known = &table->locks.known[key % PI_KNOWN_HOLDERS];

	if (seen.stack)
		*known = (struct pi_known_holder){ key, end_ns, seen };
	if (known->key == key && known->seen_ns + STAND_IN_NS > end_ns)
		return known->holder;
	if (lock->kind <= PI_LOCK_READ_WRITE)
		pi_thread_table_want_detail(table, length_ns);
	return nobody(table, lock->kind > PI_LOCK_READ_WRITE ? PI_NO_OWNER : PI_CHANGING_HANDS);
}

void pi_native_lock_spend(struct pi_thread_table *table, struct pi_thread_entry *entry,
			  const struct pi_wall_stack *stack, uint64_t ns, uint64_t end_ns)
{
	struct pi_wall_thread *thread = &entry->wall;
	struct pi_lock_wait *wait = &thread->lock;
	bool was_seen = wait->lock && wait->seen_ns >= thread->switches.since_ns &&
			wait->seen_ns <= end_ns + ns;
	struct pi_native_lock *lock = was_seen ? wait->lock : stack->lock;
	uint64_t paid_ns = PI_MIN(wait->prepaid_ns, ns);
	uint64_t length_ns =
		table->recording->perf.switch_rings
			? PI_MAX(end_ns - PI_MIN(thread->switches.since_ns, end_ns), ns)
			: ns;

	if (was_seen && !wait->holder.stack && lock->holder_ns >= waiting_since_ns(table, thread))
		wait->holder = lock->holder;
	wait->last_lock = lock;
	if (!thread->is_idle)
		pi_native_lock_on_switch(wait, end_ns);
	wait->prepaid_ns -= paid_ns;
	add_sample(table, entry, WAITER, lock, (struct pi_lock_holder){ stack, entry->tid }, ns,
		   end_ns);
	add_sample(table, entry, HOLDER, lock,
		   holder_during(table, lock,
				 was_seen ? wait->holder : (struct pi_lock_holder){ 0 }, length_ns,
				 end_ns),
		   ns - paid_ns, end_ns);
}

static struct pi_thread_entry *entry_of_owner(struct pi_thread_table *table,
					      struct pi_target *target, uint32_t owner)
{
	struct pi_thread_entry *entry = pi_thread_table_find(table, owner);

	if (entry && entry->pid == (uint32_t)target->pid)
		return entry;
	/* It is in another PID namespace, or the lock is shared with another process. */
	return pi_task_inner_id(target->pid, target->pid) == target->pid
		       ? entry
		       : pi_thread_table_find(table, pi_target_outer_tid(target, owner));
}

/* A running thread cannot be asked for its stack. Its latest sample is one of a holder if no user
 * of the lock has blocked or woken since. */
static void take_sample_of_owner(struct pi_thread_table *table, const struct pi_running_owner *seen)
{
	const struct pi_thread_entry *owner = pi_thread_table_find(table, seen->tid);
	const struct pi_wall_stack *sample = owner ? &owner->wall.last_sample : &pi_unknown_stack;
	pi_frame_list *frames = &table->recording->frames;

	if (!owner || sample->depth == 0 || !pi_vector_reserve(frames, sample->depth) ||
	    owner->wall.last_sample_ns < PI_MAX(PI_MAX(seen->lock->changed_ns, seen->since_ns),
						owner->wall.switches.woken_ns))
		return;
	for (frames->count = 0; frames->count < sample->depth; frames->count++)
		frames->items[frames->count] = sample->frames[sample->depth - 1 - frames->count];
	seen->lock->holder =
		(struct pi_lock_holder){ pi_wall_stack_of(table, sample->status, true), seen->tid };
	seen->lock->holder_ns = seen->time_ns;
}

void pi_native_locks_advance(struct pi_thread_table *table, uint64_t time_ns)
{
	struct pi_native_locks *locks = &table->locks;

	while (locks->next_owner < locks->owner_count &&
	       locks->owners[locks->next_owner].time_ns <= time_ns)
		take_sample_of_owner(table, &locks->owners[locks->next_owner++]);
	if (locks->next_owner == locks->owner_count)
		locks->next_owner = locks->owner_count = 0;
}

static void look_at_holder(struct pi_thread_table *table, struct pi_target *target,
			   struct pi_native_lock *lock, uint64_t since_ns)
{
	struct pi_native_locks *locks = &table->locks;
	uint32_t tid = pi_lock_owner(target->process, lock->kind, lock->address);
	bool has_waiters = pi_lock_has_waiters(target->process, lock->kind, lock->address);
	uint64_t now = pi_now();
	struct pi_thread_entry *owner = tid ? entry_of_owner(table, target, tid) : NULL;
	struct pi_stack_poll poll;

	lock->owner = owner ? owner->tid : 0;
	if (!tid && lock->kind != PI_LOCK_MUTEX) {
		lock->holder = nobody(table, PI_NO_OWNER);
		lock->holder_ns = now;
	} else if (owner && pi_wall_poll(table, owner, &poll) && poll.is_blocked) {
		if (pi_lock_owner(target->process, lock->kind, lock->address) != tid)
			return;
		lock->holder = (struct pi_lock_holder){ poll.stack, owner->tid };
		lock->holder_ns = now;
	} else if (owner && has_waiters && locks->owner_count < PI_COUNT(locks->owners)) {
		locks->owners[locks->owner_count++] =
			(struct pi_running_owner){ lock, owner->tid, since_ns, now };
	}
}

static bool still_waits(const struct pi_thread_table *table, const struct pi_wall_thread *thread)
{
	return thread->lock.lock && thread->is_idle &&
	       (!table->recording->perf.switch_rings ||
		thread->lock.seen_ns >= thread->switches.since_ns);
}

static void mark_if_in_cycle(struct pi_thread_table *table, const struct pi_thread_entry *entry,
			     uint64_t now)
{
	struct pi_recording *recording = table->recording;
	const struct pi_thread_entry *next = entry;

	for (size_t i = 0; i < LONGEST_CYCLE && next && still_waits(table, &next->wall); i++) {
		if ((next = pi_thread_table_find(table, next->wall.lock.lock->owner)) != entry)
			continue;
		pi_writer_add(recording->writer,
			      &(struct pi_record){
				      .type = PI_RECORD_MARKER,
				      .time_ns = now,
				      .pid = entry->pid,
				      .tid = entry->tid,
				      .marker = { pi_recording_string(recording, PI_DEADLOCK),
						  pi_recording_string(recording, PI_VITALS_DOMAIN),
						  .scope = PI_SCOPE_THREAD } });
		return;
	}
}

void pi_native_locks_find_holders(struct pi_thread_table *table)
{
	size_t count = table->locks.by_address.count > 0 ? table->entries.count : 0;
	uint64_t now = pi_now(), first = pi_random(&table->seed);

	for (size_t i = 0, looks = 0; i < count; i++) {
		struct pi_thread_entry *entry = &table->entries.items[(first % count + i) % count];
		struct pi_lock_wait *wait = &entry->wall.lock;
		struct pi_native_lock *lock = wait->lock;
		bool is_long = wait->holder.stack && wait->sighted_ns > wait->seen_ns;

		if (entry->ended || !still_waits(table, &entry->wall) ||
		    (is_long && now - wait->sighted_ns < SIGHTING_EVERY_NS))
			continue;

		struct pi_target *target = pi_map_get(&table->recording->targets, entry->pid);
		uint64_t since_ns = waiting_since_ns(table, &entry->wall);
		if (!target || (lock->tick_ns != now && looks++ >= SIGHTINGS_A_TICK))
			continue;
		if (lock->tick_ns != now)
			look_at_holder(table, target, lock, since_ns);
		lock->tick_ns = now;
		if (lock->holder_ns >= since_ns)
			wait->holder = lock->holder;
		if (is_long) {
			add_sample(table, entry, HOLDER, lock, wait->holder, now - wait->sighted_ns,
				   now);
			wait->prepaid_ns += now - wait->sighted_ns;
		}
		if (now - since_ns > PI_SECOND && now / PI_SECOND != wait->sighted_ns / PI_SECOND)
			mark_if_in_cycle(table, entry, now);
		wait->sighted_ns = now;
	}
}

void pi_native_locks_forget_stacks(struct pi_native_locks *locks)
{
	pi_map_clear(&locks->by_address);
	locks->next_owner = locks->owner_count = 0;
	memset(locks->known, 0, sizeof(locks->known));
}

void pi_native_locks_release(struct pi_native_locks *locks)
{
	pi_map_clear(&locks->by_address);
	pi_map_clear(&locks->numbers);
	free(locks->frames.items);
}

const struct pi_event_source pi_native_holders_source = {
	.name = "holders",
	.unit = PI_UNIT_WAIT_NS,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_CLASS_LEAF | PI_TRAIT_LOCK_HOLDERS,
};

const struct pi_event_source pi_native_lock_source = {
	.name = "lock",
	.unit = PI_UNIT_WAIT_NS,
	.traits = PI_TRAIT_STACKS | PI_TRAIT_CLASS_LEAF | PI_TRAIT_LOCK_WAITS,
};
