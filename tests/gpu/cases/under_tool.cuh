// For a case that runs itself under one of NVIDIA's tools, without cuhang and with it, and compares the two.
#pragma once
#include <filesystem>
#include <fstream>
#include <string>

#include "spin.cuh"

__global__ void accumulate(int* total, int value) { atomicAdd(total, value); }

inline bool has_record() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/dev/shm/cuhang-") != line.npos || line.find("/memfd:cuhang") != line.npos) return true;
  }
  return false;
}

inline int work() {
  int* total = device_words();
  for (cudaStream_t stream : {own_stream(), cudaStreamLegacy, cudaStreamPerThread}) {
    for (int i = 0; i < 100; ++i) accumulate<<<2, 32, 0, stream>>>(total, i);
    usleep(200000);  // Long enough for cuhang to ask about the stream.
    require(cudaStreamSynchronize(stream));
  }
  int result = 0;
  require(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
  require(cudaFree(total));
  std::printf("total %d\n", result);
  require(std::getenv("GPU_TEST_TOOL") != nullptr && !has_record());
  return cudaDeviceReset();
}

struct Ending {
  int status;
  std::string output;
};

inline Ending run(const std::string& command) {
  FILE* pipe = popen(("PATH=$PATH:/usr/local/cuda/bin " + command + " 2>&1").c_str(), "r");
  require(pipe == nullptr);
  std::string output;
  for (int byte; (byte = std::fgetc(pipe)) != EOF;) output += static_cast<char>(byte);
  return {pclose(pipe), output};
}

inline int compare_under(const std::string& tool) {
  require(cudaFree(nullptr));  // The suite looks for this process's record.
  const std::string command = tool + " '" + std::filesystem::read_symlink("/proc/self/exe").string() + "' work";
  const Ending bare = run("env -u LD_PRELOAD -u GPU_TEST_TOOL " + command);
  if (bare.status != 0) {
    std::printf("%s%s does not work here even without cuhang\n", bare.output.c_str(), tool.c_str());
    return 77;
  }
  // A tool may take seconds over one call.
  const Ending watched = run("env CUHANG_TIMEOUT=30 " + command);
  if (watched.status == 0 && watched.output == bare.output && bare.output.find("total 950400") != bare.output.npos)
    return 0;
  std::printf("bare:\n%swith cuhang, wait status %d:\n%s", bare.output.c_str(), watched.status, watched.output.c_str());
  return 1;
}
