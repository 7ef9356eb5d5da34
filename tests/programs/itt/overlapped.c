/* Gives two overlapped tasks formatted metadata, and prints the state of the collection. */
#include <ittnotify.h>
#include <stdio.h>

int main(void)
{
	printf("%d\n", __itt_get_collection_state());

	__itt_domain *domain = __itt_domain_create("overlapped");
	__itt_string_handle *format = __itt_string_handle_create("%s %d");
	__itt_id first = __itt_id_make(NULL, 1), second = __itt_id_make(NULL, 2);

	__itt_task_begin_overlapped(domain, first, __itt_null, __itt_string_handle_create("first"));
	__itt_task_begin_overlapped(domain, second, __itt_null,
				    __itt_string_handle_create("second"));
	__itt_formatted_metadata_add_overlapped(domain, first, format, "request", 1);
	__itt_formatted_metadata_add_overlapped(domain, second, format, "request", 2);
	__itt_task_end_overlapped(domain, first);
	__itt_task_end_overlapped(domain, second);
	return 0;
}
