// Builds and runs OpenCL kernels on whatever platform there is. The argument says what takes long.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <array>
#include <cstdio>
#include <string>
#include <thread>

namespace {

std::string unrolled(int rounds) {
  std::string source = "kernel void stir(global ulong* v) { ulong a = v[0], b = v[1];\n";
  for (int i = 0; i < rounds; ++i)
    source +=
        "a = rotate(a, 7UL) * b + v[" + std::to_string(i % 64) + "]; if (a & 1) b ^= a >> 3; else v[b & 63] = a;\n";
  return source + "v[0] = a + b; }";
}

cl_program program_of(cl_context context, const std::string& source) {
  const char* text = source.c_str();
  return clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
}

int run_to_the_end(cl_context context, cl_command_queue queue) {
  cl_program part = program_of(context, "kernel void answer(global int* out) { *out = 42; }");
  cl_int error = clCompileProgram(part, 0, nullptr, nullptr, 0, nullptr, nullptr, nullptr, nullptr);
  cl_program whole = clLinkProgram(context, 0, nullptr, nullptr, 1, &part, nullptr, nullptr, &error);
  cl_kernel kernel = clCreateKernel(whole, "answer", &error);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(int), nullptr, &error);
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
  const std::size_t one = 1;
  clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, nullptr, 0, nullptr, nullptr);
  const void* mapped =
      clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, sizeof(int), 0, nullptr, nullptr, &error);
  const cl_int refused = clBuildProgram(nullptr, 0, nullptr, nullptr, nullptr, nullptr);
  std::printf("%d %d\n", *static_cast<const int*>(mapped), refused);
  return error;
}

// PoCL generates a kernel's machine code only when it is first launched.
int launch_and_wait(cl_context context, cl_command_queue queue) {
  std::string source = "kernel void stir(global ulong* v) { ulong a = v[get_local_id(0)];\n";
  for (int i = 0; i < 400; ++i) source += "a = a * a + v[a & 63]; barrier(CLK_GLOBAL_MEM_FENCE); v[a & 63] = a;\n";
  cl_program program = program_of(context, source + "}");
  if (const cl_int error = clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr)) return error;
  cl_kernel kernel = clCreateKernel(program, "stir", nullptr);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 64 * sizeof(cl_ulong), nullptr, nullptr);
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
  const std::size_t items = 64;
  clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &items, 0, nullptr, nullptr);
  return clFinish(queue);
}

// The wait is long, and each kernel is short. The gates keep that so however fast the machine is.
int long_queue(cl_context context, cl_command_queue queue) {
  cl_program program = program_of(context, "kernel void rest() {}");
  clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(program, "rest", nullptr);
  const std::size_t one = 1;
  clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, nullptr, 0, nullptr, nullptr);
  clFinish(queue);
  std::array<cl_event, 50> gates{};
  for (cl_event& gate : gates) {
    gate = clCreateUserEvent(context, nullptr);
    clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, nullptr, 1, &gate, nullptr);
  }
  const std::jthread opener([&] {
    for (cl_event gate : gates) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      clSetUserEventStatus(gate, CL_COMPLETE);
    }
  });
  return clFinish(queue);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::string what = arguments[1];
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  if (clGetPlatformIDs(1, &platform, nullptr) != 0 ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) != 0)
    return 77;
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  if (what == "build")
    return clBuildProgram(program_of(context, unrolled(50'000)), 1, &device, "-cl-mad-enable", nullptr, nullptr);
  if (what == "launch") return launch_and_wait(context, queue);
  if (what == "long_queue") return long_queue(context, queue);
  if (what == "nothing") return run_to_the_end(context, queue);
  cl_event never = clCreateUserEvent(context, nullptr);
  return clWaitForEvents(1, &never);
}
