// NVRTC. It gives the source to the C++ compiler, after DEVICE_HEADER, and its "cubin" is a shared library.
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nvrtc.h>
#include <sstream>

struct _nvrtcProgram {
  std::string source, image, log;
};

namespace {

constexpr int ARCHITECTURES[] = {75, 80, 86, 89, 90, 100, 120};

std::string read_file(const std::string &path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

} // namespace

nvrtcResult nvrtcVersion(int *major, int *minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetNumSupportedArchs(int *count) { return *count = std::size(ARCHITECTURES), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int *list) { return memcpy(list, ARCHITECTURES, sizeof ARCHITECTURES), NVRTC_SUCCESS; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int headers, const char *const *,
                               const char *const *) {
  if (headers != 0) return NVRTC_ERROR_INVALID_INPUT;
  return *program = new _nvrtcProgram{source, "", ""}, NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) { return delete *program, NVRTC_SUCCESS; }

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options) {
  if (count < 1 || strncmp(options[0], "--gpu-architecture=", 19)) return NVRTC_ERROR_INVALID_OPTION;
  std::string folder = std::filesystem::temp_directory_path() / "finch-nvrtc-XXXXXX";
  if (!mkdtemp(folder.data())) return NVRTC_ERROR_INTERNAL_ERROR;
  std::ofstream(folder + "/kernels.cpp") << "#include \"" DEVICE_HEADER "\"\n" << program->source;
  // A card faults on a misaligned access, which the sanitizer makes the CPU do too.
  const std::string command = "cd '" + folder +
                              "' && g++ -std=c++20 -O1 -shared -fPIC -Wl,-Bsymbolic -U_FORTIFY_SOURCE -fwrapv "
                              "-fno-strict-aliasing -fsanitize=alignment -fsanitize-undefined-trap-on-error "
                              "kernels.cpp -o kernels.so 2>log";
  const int status = system(command.c_str());
  program->image = read_file(folder + "/kernels.so");
  program->log = read_file(folder + "/log");
  std::filesystem::remove_all(folder);
  return status ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *bytes) {
  return *bytes = program->log.size() + 1, NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) { return strcpy(log, program->log.c_str()), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *bytes) { return *bytes = program->image.size(), NVRTC_SUCCESS; }

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image) {
  return program->image.copy(image, program->image.size()), NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, size_t *bytes) { return nvrtcGetCUBINSize(program, bytes); }
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char *image) { return nvrtcGetCUBIN(program, image); }
