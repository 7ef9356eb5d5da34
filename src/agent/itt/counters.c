/* Counters. Each record holds the whole value, so a pause or a loss spoils no later one. */
#include "agent/itt/calls.h"
#include "agent/itt/values.h"

/* In a handle's extra1, which a static part leaves uninitialised. */
#define ADOPTED 0x70696374

struct pi_itt_counter {
	struct ___itt_counter handle;
	struct pi_itt_counter *next; /* of the same name */
	uint64_t what;
	_Atomic uint64_t bits;
};

static struct pi_itt_counter *find(struct pi_itt_counter *counter, uint64_t what, unsigned type)
{
	while (counter && (counter->what != what || counter->handle.type != (int)type))
		counter = counter->next;
	return counter;
}

__itt_counter pi_itt_counter_create_typed(const char *text, const char *domain_text,
					  __itt_metadata_type type)
{
	struct pi_itt_name *name = pi_itt_name(text, PI_ITT_WHOLE);
	const struct pi_itt_name *domain = pi_itt_name(domain_text, PI_ITT_WHOLE);

	if (!name)
		return NULL;
	type = pi_itt_type_is_known(type) ? type : __itt_metadata_u64;

	uint64_t what = pi_step_what(0, domain ? pi_itt_string_number(&domain->string) : 0,
				     pi_itt_string_number(&name->string));
	struct pi_itt_counter *first = name->counters, *added = NULL;
	do {
		struct pi_itt_counter *known = find(first, what, type);
		if (known)
			return &known->handle;
		if (!added && !(added = pi_itt_allocate(sizeof(*added))))
			return NULL;
		added->handle = (struct ___itt_counter){ .name = name->text,
							 .domain = domain ? domain->text : NULL,
							 .type = (int)type,
							 .extra1 = ADOPTED,
							 .extra2 = added };
		added->what = what;
		added->next = first;
	} while (!atomic_compare_exchange_weak(&name->counters, &first, added));
	return &added->handle;
}

__itt_counter pi_itt_counter_create(const char *name, const char *domain)
{
	return pi_itt_counter_create_typed(name, domain, __itt_metadata_u64);
}

__itt_counter pi_itt_counter_create_v3(const __itt_domain *domain, const char *name,
				       __itt_metadata_type type)
{
	return pi_itt_counter_create_typed(name, domain ? domain->nameA : NULL, type);
}

void pi_itt_adopt_counter(__itt_counter handle)
{
	handle->extra2 = pi_itt_counter_create_typed(handle->name, handle->domain, handle->type);
	__atomic_store_n(&handle->extra1, ADOPTED, __ATOMIC_RELEASE);
}

static struct pi_itt_counter *counter_of(__itt_counter handle)
{
	if (handle && __atomic_load_n(&handle->extra1, __ATOMIC_ACQUIRE) != ADOPTED)
		pi_itt_adopt_counter(handle);
	return handle ? handle->extra2 : NULL;
}

/* Sets the counter to `value`, or without one adds `delta`, which is taken away if `falls`. */
static void change(__itt_counter handle, const void *value, uint64_t delta, bool falls,
		   uint64_t time_ns)
{
	struct pi_itt_counter *counter = counter_of(handle);

	if (!counter)
		return;

	unsigned type = (unsigned)counter->handle.type;
	struct pi_journal_call call = { .step.what = counter->what,
					.time_ns = time_ns,
					.kind = pi_itt_form(type) };
	union pi_itt_value old = { counter->bits }, new;
	/* Stamped between reading and replacing, so the stamps are in the order of the values. */
	do {
		if (value)
			new = pi_itt_value(type, value, 0);
		else if (call.kind == PI_NUMBER_REAL)
			new.real = old.real + (falls ? -(double)delta : (double)delta);
		else
			new.bits = falls ? old.bits - delta : old.bits + delta;
		call.step.when = pi_itt_stamp_in_order();
	} while (!atomic_compare_exchange_weak(&counter->bits, &old.bits, new.bits));
	call.value = new.bits;
	if (!pi_itt_is_quiet())
		pi_itt_write(PI_OP_COUNTER, &call, NULL);
}

void pi_itt_counter_set_value_ex(__itt_counter counter, __itt_clock_domain *clock,
				 unsigned long long timestamp, void *value)
{
	if (value)
		change(counter, value, 0, false, pi_itt_time(clock, timestamp));
}

void pi_itt_counter_set_value(__itt_counter counter, void *value)
{
	pi_itt_counter_set_value_ex(counter, NULL, __itt_timestamp_none, value);
}

void pi_itt_counter_set_value_v3(__itt_counter counter, void *value)
{
	pi_itt_counter_set_value(counter, value);
}

void pi_itt_counter_inc_delta(__itt_counter counter, unsigned long long delta)
{
	change(counter, NULL, delta, false, 0);
}

void pi_itt_counter_dec_delta(__itt_counter counter, unsigned long long delta)
{
	change(counter, NULL, delta, true, 0);
}

void pi_itt_counter_inc(__itt_counter counter)
{
	pi_itt_counter_inc_delta(counter, 1);
}

void pi_itt_counter_dec(__itt_counter counter)
{
	pi_itt_counter_dec_delta(counter, 1);
}

/* The handle stays valid, and one of that name starts from 0 again. */
void pi_itt_counter_destroy(__itt_counter handle)
{
	struct pi_itt_counter *counter = counter_of(handle);

	if (counter)
		counter->bits = 0;
}

static __itt_counter counter_named(const __itt_domain *domain, const __itt_string_handle *name)
{
	return name ? pi_itt_counter_create_v3(domain, name->strA, __itt_metadata_u64) : NULL;
}

void pi_itt_counter_inc_delta_v3(const __itt_domain *domain, __itt_string_handle *name,
				 unsigned long long delta)
{
	pi_itt_counter_inc_delta(counter_named(domain, name), delta);
}

void pi_itt_counter_dec_delta_v3(const __itt_domain *domain, __itt_string_handle *name,
				 unsigned long long delta)
{
	pi_itt_counter_dec_delta(counter_named(domain, name), delta);
}

void pi_itt_counter_inc_v3(const __itt_domain *domain, __itt_string_handle *name)
{
	pi_itt_counter_inc(counter_named(domain, name));
}

void pi_itt_counter_dec_v3(const __itt_domain *domain, __itt_string_handle *name)
{
	pi_itt_counter_dec(counter_named(domain, name));
}
