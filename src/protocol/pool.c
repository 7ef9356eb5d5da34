#include "protocol/pool.h"

#include <stddef.h>

#include "base/util.h"

struct pi_ring pi_pool_ring(struct pi_pool *pool, unsigned index)
{
	size_t small = PI_MIN(index, PI_SMALL_RINGS);
	size_t offset = PI_POOL_CONTROL_SIZE + small * PI_SMALL_RING_SIZE +
			(index - small) * PI_LARGE_RING_SIZE;

	return (struct pi_ring){
		.control = &pool->rings[index],
		.bytes = (uint8_t *)pool + offset,
		.size = index < PI_SMALL_RINGS ? PI_SMALL_RING_SIZE : PI_LARGE_RING_SIZE,
	};
}

/* No stdio: this also runs in the child of a fork. */
socklen_t pi_pool_address(const struct pi_settings *settings, struct sockaddr_un *address)
{
	static const char prefix[] = "\0pinspect-";
	size_t length = sizeof(prefix) - 1;

	address->sun_family = AF_UNIX;
	memcpy(address->sun_path, prefix, length);
	for (int shift = 60; shift >= 0; shift -= 4)
		address->sun_path[length++] = "0123456789abcdef"[settings->socket >> shift & 15];
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
}
