// The driver. Variables:
//   STAND_IN_ORDER=descending   runs blocks and threads from the last to the first.
//   STAND_IN_MEMORY             the card's bytes. Default 8 GiB.
//   STAND_IN_CAPABILITY         its compute capability, such as 75. Default 90.
#include "stand-in.h"
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <map>
#include <mutex>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

typedef bool RunGrid(void *kernel, const void *argument, unsigned blocks, unsigned threads, bool descending);

struct CUmod_st {
  void *library;
  std::map<std::string, struct CUfunc_st *> functions;
};

struct CUfunc_st {
  void *kernel;
  RunGrid *run_grid;
};

struct CUgraph_st {
  Work work;
};

struct CUgraphExec_st {
  Work work;
};

namespace {

// Finch's kernels take one struct, which starts with this many addresses.
constexpr size_t ARGUMENT_BYTES = 512, ADDRESSES = 13;
constexpr size_t MARGIN = 64;
constexpr unsigned char POISON = 0xff, CANARY = 0xa5;

struct Allocation {
  size_t bytes;
  char *mapping;
  size_t mapped;
};

std::recursive_mutex lock;
std::map<char *, Allocation> allocations;
size_t used;
bool is_initialized;
thread_local CUcontext context;
thread_local CUstream capturing;

size_t setting(const char *name, size_t otherwise) { return getenv(name) ? strtoull(getenv(name), nullptr, 10) : otherwise; }
size_t total_memory() { return setting("STAND_IN_MEMORY", 8ull << 30); }
size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

const std::pair<char *const, Allocation> *allocation_at(const void *address) {
  std::lock_guard guard(lock);
  auto after = allocations.upper_bound((char *)address);
  if (after == allocations.begin()) return nullptr;
  const auto *found = &*--after;
  return (char *)address <= found->first + found->second.bytes ? found : nullptr;
}

// Whether the bytes before an allocation, and those between its end and its guard page, are as they were.
bool has_margins(const void *address) {
  const auto *found = allocation_at(address);
  if (!found) return false;
  const auto *start = (const unsigned char *)found->first;
  for (const auto *byte = start - MARGIN; byte < start; byte++)
    if (*byte != CANARY) return false;
  for (size_t i = found->second.bytes; i % 16; i++)
    if (start[i] != CANARY) return false;
  return true;
}

CUresult copy(void *to, const void *from, size_t bytes, CUstream stream) {
  return enqueue(stream, [=] {
    if (!is_device_memory(to, bytes) || !is_device_memory(from, bytes)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    return memcpy(to, from, bytes), CUDA_SUCCESS;
  });
}

} // namespace

#define REQUIRE(condition, error)                                                                                      \
  if (!(condition)) return CUDA_ERROR_##error
#define REQUIRE_CONTEXT REQUIRE(context, INVALID_CONTEXT)
#define REQUIRE_NO_CAPTURE REQUIRE(!capturing, STREAM_CAPTURE_UNSUPPORTED)

bool is_device_memory(const void *address, size_t bytes) {
  const auto *found = allocation_at(address);
  return found && (char *)address + bytes <= found->first + found->second.bytes;
}

CUresult enqueue(CUstream stream, std::function<CUresult()> work) {
  REQUIRE_CONTEXT;
  REQUIRE(stream, INVALID_HANDLE);
  (stream->captured ? *stream->captured : stream->queued).push_back(work);
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  is_initialized = flags == 0;
  return is_initialized ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *version) { return *version = CUDA_VERSION, CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult error, const char **text) {
  static const std::map<CUresult, const char *> texts = {
      {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
      {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
      {CUDA_ERROR_LAUNCH_FAILED, "the threads of a block reached different barriers"},
  };
  *text = texts.count(error) ? texts.at(error) : "the stand-in refused the call";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  REQUIRE(is_initialized, NOT_INITIALIZED);
  REQUIRE(ordinal == 0, INVALID_DEVICE);
  return *device = 0, CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice) {
  return snprintf(name, length, "a stand-in on the CPU"), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  const int capability = setting("STAND_IN_CAPABILITY", 90);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return *value = capability / 10, CUDA_SUCCESS;
  REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, INVALID_VALUE);
  return *value = capability % 10, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *primary, CUdevice) { return *primary = (CUcontext)&used, CUDA_SUCCESS; }

CUresult cuCtxSetCurrent(CUcontext current) {
  REQUIRE(current == (CUcontext)&used, INVALID_CONTEXT);
  return context = current, CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  REQUIRE_CONTEXT;
  std::lock_guard guard(lock);
  return *total = total_memory(), *free = *total - used, CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  REQUIRE_CONTEXT;
  REQUIRE_NO_CAPTURE;
  REQUIRE(bytes > 0, INVALID_VALUE);
  std::lock_guard guard(lock);
  REQUIRE(used + bytes <= total_memory(), OUT_OF_MEMORY);
  const size_t page = getpagesize(), padded = round_up(bytes, 16), usable = round_up(padded + MARGIN, page);
  char *mapping = (char *)mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(mapping != MAP_FAILED, OUT_OF_MEMORY);
  mprotect(mapping + usable, page, PROT_NONE);
  char *start = mapping + usable - padded;
  memset(start - MARGIN, CANARY, MARGIN + padded);
  memset(start, POISON, bytes);
  allocations[start] = {bytes, mapping, usable + page};
  used += bytes;
  return *address = (CUdeviceptr)start, CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  REQUIRE_CONTEXT;
  REQUIRE_NO_CAPTURE;
  std::lock_guard guard(lock);
  const auto found = allocations.find((char *)address);
  REQUIRE(found != allocations.end(), INVALID_VALUE);
  munmap(found->second.mapping, found->second.mapped);
  used -= found->second.bytes;
  allocations.erase(found);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  REQUIRE_CONTEXT;
  REQUIRE(flags == CU_STREAM_NON_BLOCKING, INVALID_VALUE);
  return *stream = new CUstream_st, CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) { return delete stream, CUDA_SUCCESS; }

CUresult cuStreamSynchronize(CUstream stream) {
  REQUIRE_CONTEXT;
  REQUIRE_NO_CAPTURE;
  std::lock_guard guard(lock);
  Work work;
  work.swap(stream->queued);
  for (auto &step : work)
    if (const CUresult error = step()) return error;
  return CUDA_SUCCESS;
}

// Pageable memory is read before the call returns, and the device's memory is written only in the stream's order.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  REQUIRE_NO_CAPTURE;
  REQUIRE(is_device_memory((void *)to, bytes) && !is_device_memory(from, 1), INVALID_VALUE);
  return enqueue(stream, [to, staged = std::string((const char *)from, bytes)] {
    REQUIRE(is_device_memory((void *)to, staged.size()), ILLEGAL_ADDRESS);
    return memcpy((void *)to, staged.data(), staged.size()), CUDA_SUCCESS;
  });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  REQUIRE_NO_CAPTURE;
  REQUIRE(is_device_memory((void *)from, bytes) && !is_device_memory(to, 1), INVALID_VALUE);
  return enqueue(stream, [=] {
    REQUIRE(is_device_memory((void *)from, bytes), ILLEGAL_ADDRESS);
    return memcpy(to, (void *)from, bytes), CUDA_SUCCESS;
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy((void *)to, (void *)from, bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return enqueue(stream, [=] {
    REQUIRE(is_device_memory((void *)to, bytes), ILLEGAL_ADDRESS);
    return memset((void *)to, value, bytes), CUDA_SUCCESS;
  });
}

// The image is a shared library that the stand-in for NVRTC made. Its section headers are its last part.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  REQUIRE_CONTEXT;
  const auto *header = (const Elf64_Ehdr *)image;
  REQUIRE(memcmp(header->e_ident, ELFMAG, SELFMAG) == 0, INVALID_IMAGE);
  const ssize_t bytes = header->e_shoff + header->e_shnum * header->e_shentsize;
  // The file stays open, since the loader would take a later one with the same number for this one.
  const int file = memfd_create("kernels", MFD_CLOEXEC);
  REQUIRE(write(file, image, bytes) == bytes, OUT_OF_MEMORY);
  void *library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  REQUIRE(library, INVALID_IMAGE);
  return *module = new CUmod_st{library, {}}, CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  for (auto &[name, function] : module->functions) delete function;
  dlclose(module->library);
  return delete module, CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  void *kernel = dlsym(module->library, name);
  REQUIRE(kernel, NOT_FOUND);
  auto &known = module->functions[name];
  if (!known) known = new CUfunc_st{kernel, (RunGrid *)dlsym(module->library, "run_grid")};
  return *function = known, CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                        unsigned threads_y, unsigned threads_z, unsigned shared_bytes, CUstream stream, void **arguments,
                        void **extra) {
  REQUIRE(blocks > 0 && blocks < 1u << 31 && threads > 0 && threads <= 1024, INVALID_VALUE);
  REQUIRE(blocks_y * blocks_z * threads_y * threads_z == 1 && !shared_bytes && !extra, INVALID_VALUE);
  std::array<void *, ARGUMENT_BYTES / sizeof(void *)> argument;
  memcpy(argument.data(), arguments[0], ARGUMENT_BYTES);
  return enqueue(stream, [=] {
    const auto is_intact = [&] {
      for (size_t i = 0; i < ADDRESSES; i++)
        if (argument[i] && !has_margins(argument[i])) return false;
      return true;
    };
    REQUIRE(is_intact(), ILLEGAL_ADDRESS);
    const char *order = getenv("STAND_IN_ORDER");
    const bool descending = order && !strcmp(order, "descending");
    REQUIRE(function->run_grid(function->kernel, argument.data(), blocks, threads, descending), LAUNCH_FAILED);
    REQUIRE(is_intact(), ILLEGAL_ADDRESS);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  REQUIRE_NO_CAPTURE;
  REQUIRE(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, INVALID_VALUE);
  capturing = stream;
  return stream->captured = new Work, CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  REQUIRE(capturing == stream, ILLEGAL_STATE);
  *graph = new CUgraph_st{*stream->captured};
  delete stream->captured;
  return stream->captured = nullptr, capturing = nullptr, CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  REQUIRE(flags == 0, INVALID_VALUE);
  return *executable = new CUgraphExec_st{graph->work}, CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  for (auto &step : executable->work)
    if (const CUresult error = enqueue(stream, step)) return error;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) { return delete graph, CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec executable) { return delete executable, CUDA_SUCCESS; }
