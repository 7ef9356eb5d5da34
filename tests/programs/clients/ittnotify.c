/* Makes one task, and prints "ok". */
#include <ittnotify.h>
#include <stdio.h>

int main(void)
{
	__itt_domain *domain = __itt_domain_create("client");

	__itt_task_begin(domain, __itt_null, __itt_null, __itt_string_handle_create("greeting"));
	puts("ok");
	__itt_task_end(domain);
	return 0;
}
