#include <cstdio>
#include <cstring>

#include "context.hpp"
#include "driver.hpp"

#undef cuDeviceGetUuid

namespace cuhang::fake {
namespace {

int attribute_value(CUdevice_attribute attribute, CUdevice device) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 132;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return most_threads_per_block;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return most_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return threads_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return device + 1;
    default: return 0;
  }
}

template <class Body>
CUresult describe(CUdevice device, const Body& body) {
  return serve([&] {
    require_device(device);
    body();
  });
}

}  // namespace

extern "C" {

CUresult cuDeviceGetCount(int* count) {
  return serve([&] { *count = device_count; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return describe(ordinal, [&] { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return describe(device, [&] { std::snprintf(name, size, "Fake GPU %d", device); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return describe(device, [&] { std::memset(uuid->bytes, 0xf0 + device, sizeof uuid->bytes); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceGetPCIBusId(char* text, int size, CUdevice device) {
  return describe(device, [&] { std::snprintf(text, size, "0000:%02X:00.0", device + 1); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return describe(device, [&] { *value = attribute_value(attribute, device); });
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return describe(device, [&] { *bytes = device_bytes; });
}

}  // extern "C"
}  // namespace cuhang::fake
