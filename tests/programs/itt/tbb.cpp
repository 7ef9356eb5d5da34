// "for": a parallel_for of 1000 chunks. Otherwise: 100 messages through a flow graph of two nodes.
#include <cstring>
#include <tbb/flow_graph.h>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>

int main(int argc, char **argv)
{
	tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 2);

	if (argc > 1 && std::strcmp(argv[1], "for") == 0) {
		tbb::parallel_for(
			tbb::blocked_range<int>(0, 1000, 1),
			[](const tbb::blocked_range<int> &) {
				for (volatile int i = 0; i < 20000; i = i + 1)
					continue;
			},
			tbb::simple_partitioner());
		return 0;
	}

	tbb::flow::graph graph;
	tbb::flow::function_node<int, int> twice(graph, tbb::flow::unlimited,
						 [](int n) { return 2 * n; });
	tbb::flow::function_node<int, int> last(graph, tbb::flow::serial, [](int n) { return n; });
	tbb::flow::make_edge(twice, last);
	for (int i = 0; i < 100; i++)
		twice.try_put(i);
	graph.wait_for_all();
	return 0;
}
