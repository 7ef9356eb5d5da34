/* onednn RUNS: runs a ReLU primitive, which oneDNN compiles to machine code. */
#include <oneapi/dnnl/dnnl.h>
#include <stdlib.h>

#define CHECK(call) ((call) == dnnl_success ? (void)0 : abort())
#define SIZE (1 << 20)

int main(int argc, char **argv)
{
	static float values[SIZE];
	dnnl_engine_t engine;
	dnnl_stream_t stream;
	dnnl_memory_desc_t shape;
	dnnl_memory_t memory;
	dnnl_eltwise_desc_t relu;
	dnnl_primitive_desc_t description;
	dnnl_primitive_t primitive;

	CHECK(dnnl_engine_create(&engine, dnnl_cpu, 0));
	CHECK(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
	CHECK(dnnl_memory_desc_init_by_tag(&shape, 1, (dnnl_dims_t){ SIZE }, dnnl_f32, dnnl_a));
	CHECK(dnnl_memory_create(&memory, &shape, engine, values));
	CHECK(dnnl_eltwise_forward_desc_init(&relu, dnnl_forward_inference, dnnl_eltwise_relu,
					     &shape, 0, 0));
	CHECK(dnnl_primitive_desc_create(&description, &relu, NULL, engine, NULL));
	CHECK(dnnl_primitive_create(&primitive, description));

	dnnl_exec_arg_t arguments[] = { { DNNL_ARG_SRC, memory }, { DNNL_ARG_DST, memory } };
	for (int runs = argc > 1 ? atoi(argv[1]) : 0; runs > 0; runs--)
		CHECK(dnnl_primitive_execute(primitive, stream, 2, arguments));
	CHECK(dnnl_stream_wait(stream));
	return 0;
}
