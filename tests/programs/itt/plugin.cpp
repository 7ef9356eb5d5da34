// A second static part, in C++, which uses the A and W forms from before main until after it.
#include <ittnotify.h>

namespace
{
__itt_domain *const domain = __itt_domain_createW(L"plugin \u00e9\u20ac\U0001F600");

void task(__itt_string_handle *name)
{
	__itt_task_begin(domain, __itt_null, __itt_null, name);
	__itt_task_end(domain);
}

struct Lifetime {
	Lifetime()
	{
		task(__itt_string_handle_createA("loading"));
	}
	~Lifetime()
	{
		task(__itt_string_handle_createW(L"unloading"));
	}
} lifetime;
} // namespace

extern "C" void plugin_work()
{
	unsigned short value = 5;

	task(__itt_string_handle_create("shared name"));
	if (__itt_thread_set_nameW_ptr && __itt_thread_set_nameA_ptr)
		__itt_thread_set_nameW_ptr(L"wide \u00e9");
	__itt_counter_set_value(__itt_counter_create_typedW(L"wide", L"\u20ac", __itt_metadata_u16),
				&value);
	__itt_counter_inc(__itt_counter_create_typedA("wide", "\xe2\x82\xac", __itt_metadata_u16));
	__itt_metadata_str_addW(domain, __itt_null, __itt_string_handle_create("key"),
				L"\u00e9tat cut", 4);
}
