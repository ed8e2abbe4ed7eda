// The WebAssembly module's exports. JavaScript lays out the memory from `heap` upwards.
#define RUN_PLAN run_plan
#include "check.c"
#include "kernels.c"

#define EXPORT(name) __attribute__((export_name(name)))

extern char __heap_base;
static _Alignas(64) float workspace[WORKSPACE_FLOATS];

EXPORT("heap") void *heap(void) { return &__heap_base; }

EXPORT("check") int32_t check(const int32_t *plan, size_t length) { return check_plan(plan, length); }

EXPORT("run") int run(const int32_t *plan, void *const *slots) {
  Host host = {workspace, 1, NULL};
  return run_plan(plan, slots, &host);
}
