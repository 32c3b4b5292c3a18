// Five hundred empty kernels, kernels_000_100 to kernels_000_599, for shapes.cu to load as a cubin.
#define KERNEL(n) \
  extern "C" __global__ void kernels_000_##n() {}
#define FIVE(make, n, a, b, c, d, e) make(n##a) make(n##b) make(n##c) make(n##d) make(n##e)
#define TEN(n) FIVE(KERNEL, n, 0, 1, 2, 3, 4) FIVE(KERNEL, n, 5, 6, 7, 8, 9)
#define FIFTY(n, a, b, c, d, e) TEN(n##a) TEN(n##b) TEN(n##c) TEN(n##d) TEN(n##e)
#define HUNDRED(n) FIFTY(n, 0, 1, 2, 3, 4) FIFTY(n, 5, 6, 7, 8, 9)

HUNDRED(1)
HUNDRED(2)
HUNDRED(3)
HUNDRED(4)
HUNDRED(5)
