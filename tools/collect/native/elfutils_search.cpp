// The archives of elfutils 0.192, as in Debian 13, call these wrappers of <search.h> but do not hold them.
// A tree's first member is its root. The lock that may follow is not needed, as one thread reads debug information.
#include <search.h>

using Compare = int (*)(const void*, const void*);

extern "C" {
void eu_search_tree_init(void** root) { *root = nullptr; }
void eu_search_tree_fini(void** root, void (*free_node)(void*)) { tdestroy(*root, free_node); }
void* eu_tsearch(const void* key, void** root, Compare compare) { return tsearch(key, root, compare); }
void* eu_tfind(const void* key, void** root, Compare compare) { return tfind(key, root, compare); }
void* eu_tdelete(const void* key, void** root, Compare compare) { return tdelete(key, root, compare); }
}
