// Spends its time in a function that is inlined twice over, and in the standard library's
// templates.
#include <algorithm>
#include <cstdint>
#include <vector>

namespace tally
{
static inline uint64_t scramble(uint64_t x)
{
	// Or else the line of the loop gets as many samples, on some CPUs.
#pragma GCC unroll 10
	for (int i = 0; i < 200; i++)
		x = (x ^ x >> 29) * 0x9E3779B97F4A7C15u; // the hot line
	return x;
}

template <class T> static inline void refill(std::vector<T> &values, uint64_t seed)
{
	for (T &value : values)
		value = seed = scramble(seed + 1);
}
} // namespace tally

int main()
{
	std::vector<uint64_t> values(100000);

	for (int round = 0; round < 8; round++) {
		tally::refill(values, values[7]);
		std::sort(values.begin(), values.end());
	}
	return values[0] > values[1];
}
