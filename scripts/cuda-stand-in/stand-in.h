// A stand-in for the CUDA driver, NVRTC and cuBLAS, for tests on a machine with no card. It is built against NVIDIA's
// headers, so it has their names, arguments and constants. It is as strict as it can be: work waits until a stream is
// synchronised, new memory is poisoned, and an allocation ends at a page that can't be touched.
#pragma once
#include <cuda.h>
#include <functional>
#include <vector>

typedef std::vector<std::function<CUresult()>> Work;

struct CUstream_st {
  Work queued;
  // The work that is being captured into a graph, if any is.
  Work *captured = nullptr;
};

// Whether the bytes lie inside one allocation.
bool is_device_memory(const void *address, size_t bytes);

CUresult enqueue(CUstream stream, std::function<CUresult()> work);
