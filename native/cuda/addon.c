// The Node-API addon through which src/node/gpu/cuda calls the driver, NVRTC and cuBLAS. It opens them at run time, so
// it builds with no CUDA present. All their functions take only integers and pointers, so one way of calling serves all.
#define NAPI_VERSION 8
#include <dlfcn.h>
#include <node_api.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t Word;

enum { MAX_ARGUMENTS = 24, PANEL = 32, OUT_OF_MEMORY = 2 };

// On 64-bit Linux each such argument takes one register or stack word, and a function ignores those past its own.
#define EIGHT(w, i) w[i], w[i + 1], w[i + 2], w[i + 3], w[i + 4], w[i + 5], w[i + 6], w[i + 7]
#define EIGHT_WORDS Word, Word, Word, Word, Word, Word, Word, Word
#define CALL(function, ...) invoke(function, (const Word[MAX_ARGUMENTS]){__VA_ARGS__})

static int invoke(Word function, const Word *w) {
  return ((int (*)(EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS))function)(EIGHT(w, 0), EIGHT(w, 8), EIGHT(w, 16));
}

// Reads a call's arguments as words: a number as it is, and a typed array as its address. Missing ones are 0.
// Returns the thread's data, or NULL after an error or if the thread is being terminated.
static void *read_words(napi_env env, napi_callback_info info, Word words[MAX_ARGUMENTS + 1]) {
  napi_value values[MAX_ARGUMENTS + 1];
  size_t count = MAX_ARGUMENTS + 1;
  void *data, *address;
  memset(words, 0, count * sizeof(Word));
  if (napi_get_cb_info(env, info, &count, values, NULL, &data) != napi_ok) return NULL;
  for (size_t i = 0; i < count && i <= MAX_ARGUMENTS; i++) {
    int64_t number;
    if (napi_get_value_int64(env, values[i], &number) == napi_ok) words[i] = (Word)number;
    else if (napi_get_typedarray_info(env, values[i], NULL, NULL, &address, NULL, NULL) == napi_ok) words[i] = (Word)address;
    else return napi_throw_type_error(env, NULL, "Expected numbers and typed arrays."), NULL;
  }
  return data;
}

static napi_value number(napi_env env, int64_t value) {
  napi_value result = NULL;
  napi_create_int64(env, value, &result);
  return result;
}

// Something that a thread holds, with the function that frees it. A thread may be terminated at any time.
typedef struct Owned {
  Word release, handle;
  struct Owned *next;
} Owned;

#define METHOD(name)                                                                                                   \
  static napi_value name##_on(napi_env env, const Word *w, Owned **owned);                                             \
  static napi_value name(napi_env env, napi_callback_info info) {                                                      \
    Word words[MAX_ARGUMENTS + 1];                                                                                     \
    Owned **owned = read_words(env, info, words);                                                                      \
    return owned ? name##_on(env, words, owned) : NULL;                                                                \
  }                                                                                                                    \
  static napi_value name##_on(napi_env env, const Word *w, Owned **owned)

// open(path): a library's handle. Throws the loader's message.
METHOD(open_library) {
  void *library = dlopen((const char *)w[0], RTLD_NOW | RTLD_NODELETE);
  if (!library) return napi_throw_error(env, NULL, dlerror()), NULL;
  return number(env, (Word)library);
}

// symbol(library, name): a function's address, or 0.
METHOD(symbol) { return number(env, (Word)dlsym((void *)w[0], (const char *)w[1])); }

// call(function, ...arguments): its status.
METHOD(call) { return number(env, invoke(w[0], w + 1)); }

METHOD(address_of) { return number(env, w[0]); }

// text(address): the C string there.
METHOD(text) {
  napi_value result = NULL;
  napi_create_string_utf8(env, w[0] ? (const char *)w[0] : "", NAPI_AUTO_LENGTH, &result);
  return result;
}

static void add_owned(Owned **owned, Word release, Word handle) {
  Owned *entry = malloc(sizeof(Owned));
  if (!entry) return;
  *entry = (Owned){release, handle, *owned};
  *owned = entry;
}

static void release_first(Owned **owned) {
  Owned *entry = *owned;
  *owned = entry->next;
  CALL(entry->release, entry->handle);
  free(entry);
}

// own(release, handle): has `release` called on the handle when the thread ends, unless `dispose` comes first.
METHOD(own) { return add_owned(owned, w[0], w[1]), NULL; }

METHOD(dispose) {
  while (*owned && (*owned)->handle != w[0]) owned = &(*owned)->next;
  if (*owned) release_first(owned);
  return NULL;
}

// The device's copy of a frozen matrix, which all the threads of the process share.
typedef struct Matrix {
  Word host, device, free_function;
  int users;
  struct Matrix *next;
} Matrix;

static Matrix *matrices;
static pthread_mutex_t matrices_lock = PTHREAD_MUTEX_INITIALIZER;

static int release_matrix(Word device) {
  pthread_mutex_lock(&matrices_lock);
  Matrix **link = &matrices;
  while ((*link)->device != device) link = &(*link)->next;
  Matrix *matrix = *link;
  if (--matrix->users == 0) {
    *link = matrix->next;
    CALL(matrix->free_function, device);
    free(matrix);
  }
  pthread_mutex_unlock(&matrices_lock);
  return 0;
}

// Writes the rows of a panel one after another. src/engine/frozen.ts describes the packing.
static void unpack_panel(void *out, const void *panel, size_t rows, size_t columns, int is_bfloat16) {
  for (size_t row = 0; row < rows; row++) {
    const size_t lane = is_bfloat16 ? 2 * (row % (PANEL / 2)) + row / (PANEL / 2) : row;
    for (size_t k = 0; k < columns; k++) {
      if (is_bfloat16) ((uint16_t *)out)[row * columns + k] = ((const uint16_t *)panel)[k * PANEL + lane];
      else ((uint32_t *)out)[row * columns + k] = ((const uint32_t *)panel)[k * PANEL + lane];
    }
  }
}

// The arguments of shareMatrix.
enum { DATA, ROWS, COLUMNS, IS_BFLOAT16, STREAM, ALLOCATE, FREE, UPLOAD, SYNCHRONIZE };

static int upload_matrix(const Word *w, Word *device) {
  const size_t row_bytes = w[COLUMNS] * (w[IS_BFLOAT16] ? 2 : 4);
  void *rows = malloc(PANEL * row_bytes);
  int status = rows ? CALL(w[ALLOCATE], (Word)device, w[ROWS] * row_bytes) : OUT_OF_MEMORY;
  const int is_allocated = !status;
  for (size_t first = 0; !status && first < w[ROWS]; first += PANEL) {
    const size_t count = w[ROWS] - first < PANEL ? w[ROWS] - first : PANEL;
    unpack_panel(rows, (const char *)w[DATA] + first * row_bytes, count, w[COLUMNS], (int)w[IS_BFLOAT16]);
    status = CALL(w[UPLOAD], *device + first * row_bytes, (Word)rows, count * row_bytes, w[STREAM]);
  }
  if (!status) status = CALL(w[SYNCHRONIZE], w[STREAM]);
  if (status && is_allocated) CALL(w[FREE], *device);
  free(rows);
  return status;
}

// shareMatrix(...): the address of the row-major copy of a packed matrix, or the driver's status negated. The caller
// keeps the packed data alive until it calls `dispose` on that address.
METHOD(share_matrix) {
  pthread_mutex_lock(&matrices_lock);
  Matrix *matrix = matrices;
  while (matrix && matrix->host != w[DATA]) matrix = matrix->next;
  int status = 0;
  if (!matrix) {
    matrix = calloc(1, sizeof(Matrix));
    status = matrix ? upload_matrix(w, &matrix->device) : OUT_OF_MEMORY;
    if (status) {
      free(matrix);
    } else {
      *matrix = (Matrix){w[DATA], matrix->device, w[FREE], 0, matrices};
      matrices = matrix;
    }
  }
  if (!status) matrix->users++;
  pthread_mutex_unlock(&matrices_lock);
  if (status) return number(env, -status);
  add_owned(owned, (Word)release_matrix, matrix->device);
  return number(env, matrix->device);
}

static void release_all(void *owned) {
  while (*(Owned **)owned) release_first(owned);
  free(owned);
}

NAPI_MODULE_INIT() {
  Owned **owned = calloc(1, sizeof(Owned *));
  if (!owned || napi_add_env_cleanup_hook(env, release_all, owned) != napi_ok)
    return napi_throw_error(env, NULL, "Out of memory."), NULL;
#define EXPORT(name, function) {name, NULL, function, NULL, NULL, NULL, napi_enumerable, owned}
  napi_property_descriptor methods[] = {
      EXPORT("open", open_library), EXPORT("symbol", symbol), EXPORT("call", call),
      EXPORT("addressOf", address_of), EXPORT("text", text), EXPORT("own", own),
      EXPORT("dispose", dispose), EXPORT("shareMatrix", share_matrix),
  };
  napi_define_properties(env, exports, sizeof methods / sizeof *methods, methods);
  return exports;
}
