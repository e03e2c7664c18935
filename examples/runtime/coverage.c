/* The runtime of edge_coverage.py. It prints how many edges were taken when the program exits. */
#include <stdio.h>

static unsigned char map[1 << 16];
unsigned char *__afl_area_ptr = map;
__thread unsigned __afl_prev_loc;

__attribute__((destructor)) static void report(void) {
  int edges = 0;
  for (size_t i = 0; i < sizeof map; i++) edges += map[i] != 0;
  fprintf(stderr, "%d edges taken\n", edges);
}
