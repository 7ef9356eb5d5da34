/* Spends its time in functions with C++ names, Rust names and odd ones. */
#include "work.h"

namespace shapes
{
template <typename T> struct Circle {
	FRAME void area(T ms) const
	{
		burn(ms);
	}
};
template struct Circle<int>;
} // namespace shapes

/* What rustc emits for parser::lexer::next, and with its v0 scheme for mycrate::inner::run. */
void rust_legacy() __asm__("_ZN6parser5lexer4next17h0123456789abcdefE");
void rust_v0() __asm__("_RNvNtCs1234_7mycrate5inner3run");
void odd() __asm__("\"semi;colon <'𝒳'>\"");
void not_utf8() __asm__("\"latin\xe9\"");

FRAME void rust_legacy()
{
	burn(101);
}

FRAME void rust_v0()
{
	burn(102);
}

FRAME void odd()
{
	burn(103);
}

FRAME void not_utf8()
{
	burn(104);
}

int main()
{
	volatile int ms = 100;
	shapes::Circle<int>().area(ms);
	rust_legacy();
	rust_v0();
	odd();
	not_utf8();
	return 0;
}
