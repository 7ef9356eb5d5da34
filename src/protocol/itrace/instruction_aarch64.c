#include "protocol/itrace/instruction.h"

/* No engine runs here yet. */
struct pi_instruction_shape pi_instruction_shape(const uint8_t *bytes __attribute__((unused)),
						 size_t size)
{
	return (struct pi_instruction_shape){ .length = size >= 4 ? 4 : 0 };
}
