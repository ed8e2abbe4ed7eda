// The Node-API addon, private to src/node/addon.ts.
//
// Plans and bindings live wholly in JavaScript's typed arrays. Finalizers run only between turns of the event loop,
// so anything allocated here for them would pile up during a long synchronous loop.
#define NAPI_VERSION 8
#include "plan.h"
#include "pool.h"
#include <node_api.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

RunPlan run_baseline, run_avx2, run_avx512;

// The addon's state. There is one per JavaScript thread.
typedef struct {
  Pool pool;
  RunPlan *run;
  void *arena;
  size_t arena_bytes;
} Instance;

// A binding's addresses. Looking them up on every run would cost more than a small network does.
typedef struct {
  const int32_t *plan;
  void *slots[];
} Table;

typedef struct {
  const char *name;
  RunPlan *run;
} InstructionSet;

// Lists the instruction sets that this processor has, best first. Returns their number.
static int list_instruction_sets(InstructionSet sets[3]) {
  int count = 0;
#if defined(__x86_64__)
  int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (avx2 && __builtin_cpu_supports("avx512f")) sets[count++] = (InstructionSet){"avx512", run_avx512};
  if (avx2) sets[count++] = (InstructionSet){"avx2", run_avx2};
#endif
#if defined(__aarch64__)
  sets[count++] = (InstructionSet){"neon", run_baseline};
#else
  sets[count++] = (InstructionSet){"baseline", run_baseline};
#endif
  return count;
}

static napi_value fail(napi_env env, const char *message) {
  napi_throw_type_error(env, NULL, message);
  return NULL;
}

static napi_value number(napi_env env, int32_t value) {
  napi_value result = NULL;
  napi_create_int32(env, value, &result);
  return result;
}

// Reads a call's arguments and returns the instance, or NULL if the thread is being terminated.
static Instance *read_arguments(napi_env env, napi_callback_info info, size_t count, napi_value *arguments) {
  void *instance = NULL;
  return napi_get_cb_info(env, info, &count, arguments, NULL, &instance) == napi_ok ? instance : NULL;
}

static int read_array(napi_env env, napi_value value, void **data, size_t *bytes) {
  napi_typedarray_type type;
  if (napi_get_typedarray_info(env, value, &type, bytes, data, NULL, NULL) != napi_ok) return 0;
  if (type == napi_int32_array || type == napi_float32_array) *bytes *= 4;
  else if (type != napi_uint8_array) return 0;
  return 1;
}

// check(plan): 0, or the position of a fault plus one.
static napi_value check(napi_env env, napi_callback_info info) {
  napi_value argument;
  void *plan;
  size_t bytes;
  if (!read_arguments(env, info, 1, &argument)) return NULL;
  if (!read_array(env, argument, &plan, &bytes)) return fail(env, "A plan must be an Int32Array.");
  return number(env, check_plan(plan, bytes / 4));
}

// bind(table, checked plan, an array for each slot after the arena)
static napi_value bind(napi_env env, napi_callback_info info) {
  napi_value arguments[3], element;
  Table *table;
  const int32_t *plan;
  size_t table_bytes, bytes;
  if (!read_arguments(env, info, 3, arguments)) return NULL;
  if (!read_array(env, arguments[0], (void **)&table, &table_bytes) ||
      !read_array(env, arguments[1], (void **)&plan, &bytes) || bytes < 4 * PLAN_HEADER || bytes != 4 * (size_t)plan[0] ||
      table_bytes < sizeof(Table) + plan[1] * sizeof(void *))
    return fail(env, "The table does not fit the plan.");
  for (int32_t i = 1; i < plan[1]; i++) {
    const int32_t *slot = plan + PLAN_HEADER + 2 * i;
    if (napi_get_element(env, arguments[2], i - 1, &element) != napi_ok ||
        !read_array(env, element, &table->slots[i], &bytes) || bytes != (size_t)slot[0] * slot[1])
      return fail(env, "An array does not fit its slot of the plan.");
  }
  table->plan = plan;
  return NULL;
}

// A large arena asks for huge pages, which spare its first run a fault for every 4 KiB.
static void *allocate_arena(size_t bytes) {
#if defined(MADV_HUGEPAGE)
  enum { HUGE_PAGE = 2 << 20 };
  void *arena;
  if (bytes >= 16 * HUGE_PAGE && posix_memalign(&arena, HUGE_PAGE, bytes) == 0) {
    madvise(arena, bytes, MADV_HUGEPAGE);
    return arena;
  }
#endif
  return allocate_aligned(bytes);
}

// run(table): a status, or undefined for success. The caller has checked that no bound array was detached or resized.
static napi_value run(napi_env env, napi_callback_info info) {
  napi_value argument;
  Table *table = NULL;
  Instance *instance = read_arguments(env, info, 1, &argument);
  if (!instance) return NULL;
  if (napi_get_typedarray_info(env, argument, NULL, NULL, (void **)&table, NULL, NULL) != napi_ok || !table || !table->plan)
    return fail(env, "The table is not bound.");
  size_t bytes = (size_t)table->plan[PLAN_HEADER] * 4;
  if (bytes > instance->arena_bytes) {
    free(instance->arena);
    instance->arena = allocate_arena(bytes);
    instance->arena_bytes = instance->arena ? bytes : 0;
    if (!instance->arena) return number(env, STATUS_NO_MEMORY);
  }
  table->slots[0] = instance->arena;
  int status = instance->run(table->plan, table->slots, &instance->pool.host);
  return status ? number(env, status) : NULL;
}

// gatherRows(from, width, first, rows, offset, to), as `Kernels` describes it. Compiled JavaScript waits for a few
// scattered rows at a time, where this loop has the processor fetch dozens.
static napi_value gather_rows(napi_env env, napi_callback_info info) {
  napi_value arguments[6];
  float *from, *to;
  const int32_t *rows;
  size_t from_bytes, rows_bytes, to_bytes;
  uint32_t width, first, offset;
  if (!read_arguments(env, info, 6, arguments)) return NULL;
  if (!read_array(env, arguments[0], (void **)&from, &from_bytes) ||
      !read_array(env, arguments[3], (void **)&rows, &rows_bytes) || !read_array(env, arguments[5], (void **)&to, &to_bytes) ||
      napi_get_value_uint32(env, arguments[1], &width) != napi_ok || napi_get_value_uint32(env, arguments[2], &first) != napi_ok ||
      napi_get_value_uint32(env, arguments[4], &offset) != napi_ok)
    return fail(env, "Expected typed arrays and whole numbers.");
  const size_t count = rows_bytes / 4, length = count ? to_bytes / 4 / count : 0;
  if (!length) return NULL;
  if (offset + length > width) return fail(env, "The elements to gather do not fit in a row.");
  const size_t available = from_bytes / 4 / width;
  for (size_t i = 0; i < count; i++, to += length) {
    const size_t row = (size_t)((int64_t)rows[i] - first);
    if (row >= available) continue;
    const float *source = from + row * width + offset;
    if (length == 1) *to = *source;
    else memmove(to, source, 4 * length);
  }
  return NULL;
}

// misalignment(array): how many bytes past the start of a cache line it begins.
static napi_value misalignment(napi_env env, napi_callback_info info) {
  napi_value argument;
  void *data;
  size_t bytes;
  if (!read_arguments(env, info, 1, &argument)) return NULL;
  if (!read_array(env, argument, &data, &bytes)) return fail(env, "Expected a typed array.");
  return number(env, (int32_t)((uintptr_t)data % 64));
}

// instructionSets(): their names, best first.
static napi_value instruction_sets(napi_env env, napi_callback_info info) {
  (void)info;
  InstructionSet sets[3];
  napi_value names, name;
  if (napi_create_array(env, &names) != napi_ok) return NULL;
  for (int i = 0, count = list_instruction_sets(sets); i < count; i++)
    if (napi_create_string_utf8(env, sets[i].name, NAPI_AUTO_LENGTH, &name) == napi_ok) napi_set_element(env, names, i, name);
  return names;
}

// use(index into instructionSets())
static napi_value use(napi_env env, napi_callback_info info) {
  InstructionSet sets[3];
  napi_value argument;
  int32_t index;
  Instance *instance = read_arguments(env, info, 1, &argument);
  if (!instance) return NULL;
  if (napi_get_value_int32(env, argument, &index) != napi_ok || index < 0 || index >= list_instruction_sets(sets))
    return fail(env, "There is no such instruction set.");
  instance->run = sets[index].run;
  return NULL;
}

// setThreads(count): the number of threads now in use.
static napi_value set_threads(napi_env env, napi_callback_info info) {
  napi_value argument;
  int32_t threads;
  Instance *instance = read_arguments(env, info, 1, &argument);
  if (!instance) return NULL;
  if (napi_get_value_int32(env, argument, &threads) != napi_ok) return fail(env, "Expected a number of threads.");
  return number(env, pool_resize(&instance->pool, threads));
}

static void release(napi_env env, void *data, void *hint) {
  (void)env, (void)hint;
  Instance *instance = data;
  pool_close(&instance->pool);
  free(instance->arena);
  free(instance);
}

NAPI_MODULE_INIT() {
  Instance *instance = calloc(1, sizeof(Instance));
  if (!instance) return fail(env, "Out of memory.");
  instance->run = run_baseline;
  if (!pool_open(&instance->pool) || napi_set_instance_data(env, instance, release, NULL) != napi_ok) {
    release(env, instance, NULL);
    return fail(env, "Out of memory.");
  }
#define METHOD(name, function) {name, NULL, function, NULL, NULL, NULL, napi_enumerable, instance}
  napi_property_descriptor methods[] = {
      METHOD("check", check),
      METHOD("bind", bind),
      METHOD("run", run),
      METHOD("gatherRows", gather_rows),
      METHOD("misalignment", misalignment),
      METHOD("instructionSets", instruction_sets),
      METHOD("use", use),
      METHOD("setThreads", set_threads),
  };
  napi_define_properties(env, exports, sizeof methods / sizeof *methods, methods);
  return exports;
}
