/* Symbols of every kind. The tests build this in many ways, and read it without running it. */
#include <stdio.h>
#include <string.h>

int counter = 1;
static volatile int private_counter = 2;

__attribute__((noinline)) static int private_function(int n)
{
	return n * private_counter++;
}

int __internal_name(const char *text)
{
	return private_function(puts(text)) + (int)strlen(text);
}

int public_name(const char *text) __attribute__((weak, alias("__internal_name")));
static int local(const char *text) __attribute__((used, alias("__internal_name")));

static int (*choose(void))(int)
{
	return private_function;
}

int indirect(int n) __attribute__((ifunc("choose")));

/* These instructions exist on every CPU that we support. */
__asm__(".pushsection .text\n"
	"described: .cfi_startproc; nop; nop; nop; nop; ret; .cfi_endproc\n"
	"undescribed: nop; nop; nop; nop; ret\n"
	".type outer, %function; .type inner, %function\n"
	"outer: .skip 64\n"
	"inner: .skip 64; .size inner, . - inner\n"
	".skip 4096; .size outer, . - outer\n"
	"gap: .skip 64\n"
	".popsection");

int main(int count, char **arguments)
{
	return public_name(arguments[0]) + indirect(count) + counter;
}
