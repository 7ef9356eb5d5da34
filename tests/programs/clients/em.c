/* Prints "ok" if a manager with a tick thread has a method compiled. */
#include <em_vm.h>
#include <stdio.h>

static void describe(void *context, Method_Handle method, EM_MethodInfo *info)
{
	info->name = method;
}

static JIT_Result compile(void *context, Method_Handle method, JIT_Handle jit)
{
	puts(method);
	return JIT_SUCCESS;
}

int main(void)
{
	EM_Jit jit = { .size = sizeof(jit), .file = "only" };
	EM_Handle em =
		em_new(&(EM_Options){ .size = sizeof(EM_Options),
				      .describe = describe,
				      .compile = compile,
				      .jits = (const EM_Jit *[]){ &jit, NULL },
				      .config = "chains=all\nall.jits=only\nonly.file=only\n",
				      .tick_thread = true },
		       NULL, 0);

	if (!em || em_compile_method(em, "ok") != JIT_SUCCESS)
		return 1;
	em_free(em);
	return 0;
}
