/* Any bytes as a class: what is rewritten must parse, and must be fit to rewrite again. */
#include "classfile/rewrite.h"

static bool choose(void *owner, const struct pi_class *class, const struct pi_class_method *method,
		   struct pi_probes *probes)
{
	*probes = (struct pi_probes){ owner,
				      "enter",
				      "exit",
				      "caught",
				      "thrown",
				      pi_method_code_size(method) * 1000,
				      .taking = "taking",
				      .released = "released",
				      .locks = method->access & PI_ACC_SYNCHRONIZED };
	return !pi_method_is_annotated(class, method, "Ljava/lang/Deprecated;");
}

static void refused(void *context __attribute__((unused)),
		    const struct pi_probes *probes __attribute__((unused)), const char *why)
{
	if (!*why)
		abort();
}

static void rewrite(const uint8_t *data, size_t size, bool again)
{
	struct pi_buffer out = { 0 };
	char owner[] = { again ? 'Q' : 'P', 0 };
	struct pi_class class;
	struct pi_err err;

	if (pi_class_parse(&class, data, size, &err) < 0) {
		if (again)
			abort();
	} else if (pi_class_rewrite(&class, &(struct pi_rewriter){ choose, refused, owner, NULL },
				    &out) > 0 &&
		   !again) {
		rewrite(out.items, out.count, true);
	}
	free(out.items);
	pi_class_clear(&class);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	rewrite(data, size, false);
	return 0;
}
