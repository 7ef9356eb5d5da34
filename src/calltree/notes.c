#include "calltree/notes.h"

#define MOST_LISTED 200

static bool is_moved(uint32_t traits)
{
	return traits & (PI_METHOD_COUNTED | PI_METHOD_UNPROBED);
}

static bool is_lower_bound(uint32_t traits)
{
	return traits & (PI_METHOD_UNPROBED | PI_METHOD_INTRINSIC);
}

const char *pi_call_mark(uint32_t traits)
{
	if (!is_moved(traits))
		return "";
	if (traits & PI_METHOD_UNPROBED)
		return " [unprobed: at least]";
	return is_lower_bound(traits) ? " [counted: at least]" : " [counted]";
}

/* Those with that trait that were called; or, for 0, those without probes. */
static void note_methods(const struct pi_call_notes *notes, uint32_t trait, const char *heading)
{
	const struct pi_call_methods *methods = notes->profile->methods;
	PI_CLEANUP(free) char *text = NULL;
	size_t size, count = 0;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return;
	for (uint32_t id = PI_FIRST_METHOD; id < pi_call_methods_end(methods); id++) {
		const struct pi_call_method *method = pi_call_method(methods, id);
		bool occurred = id < notes->occurred_count && notes->occurred[id];
		if (trait ? !occurred || !(method->traits & trait) : !method->refusal)
			continue;
		if (count < MOST_LISTED)
			fprintf(out, "%s%s.%s", count ? ", " : heading, method->owner,
				method->name);
		count++;
	}
	if (count > MOST_LISTED)
		fprintf(out, " and %zu more", count - MOST_LISTED);
	if (fclose(out) == 0 && count > 0)
		notes->note(notes->context, text);
}

static void note_tiers(const struct pi_call_notes *notes)
{
	const struct pi_call_methods *methods = notes->profile->methods;
	size_t exact = 0, bounds = 0;
	char text[400];

	for (uint32_t id = PI_FIRST_METHOD; id < pi_call_methods_end(methods); id++) {
		uint32_t traits = pi_call_method(methods, id)->traits;
		if (is_moved(traits))
			++*(is_lower_bound(traits) ? &bounds : &exact);
	}
	snprintf(
		text, sizeof(text),
		"Methods that are no longer timed: %zu [counted], whose calls are still exact, "
		"and %zu marked \"at least\", whose calls are lower bounds, as are the totals that "
		"include them. Their later time and callees count for the nearest timed caller.",
		exact, bounds);
	if (exact + bounds > 0)
		notes->note(notes->context, text);
}

void pi_call_notes(const struct pi_call_notes *notes)
{
	const struct pi_call_profile *profile = notes->profile;

	if (notes->folds)
		notes->note(notes->context,
			    "The call trees reached their size limit. Paths that were new after "
			    "that are counted by method, below [folded].");
	if (profile->warning)
		notes->note(notes->context, profile->warning);
	note_tiers(notes);
	note_methods(notes, 0, "These methods could not be given probes: ");
	note_methods(notes, PI_METHOD_OUTGROWN,
		     "Probes make these methods too large for the JIT, so they are slow without "
		     "-XX:-DontCompileHugeMethods: ");
	note_methods(notes, PI_METHOD_INTRINSIC,
		     "These counts are lower bounds, since compiled code passes no probe: ");
}
