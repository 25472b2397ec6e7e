#include "driver.h"

#include <vector>

#include "plugin.h"

Driver cl;

namespace {

std::string text_fact(cl_device_info which) {
  size_t size = 0;
  check(cl.clGetDeviceInfo(cl.device, which, 0, nullptr, &size), "describing the device");
  std::vector<char> text(size + 1);
  check(cl.clGetDeviceInfo(cl.device, which, size, text.data(), nullptr), "describing the device");
  return text.data();
}

/* A CPU driver could be mistaken for the GPU, so one is accepted only on the simulator. */
cl_device_id find_device() {
  cl_uint count = 0;
  cl.clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count) check(cl.clGetPlatformIDs(count, platforms.data(), nullptr), "listing the platforms");
  cl_device_type kind = getenv("EDGEWEB_SIMULATED") ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_GPU;
  for (cl_platform_id platform : platforms) {
    cl_device_id device;
    if (cl.clGetDeviceIDs(platform, kind, 1, &device, nullptr) == CL_SUCCESS) return device;
  }
  fail(FAILED_ACCELERATOR, "none of the %u OpenCL platforms has a GPU", count);
}

}  // namespace

void check(cl_int error, const std::string &doing) {
  if (error == CL_SUCCESS) return;
  bool is_memory = error == CL_MEM_OBJECT_ALLOCATION_FAILURE || error == CL_OUT_OF_HOST_MEMORY;
  fail(is_memory ? FAILED_MEMORY : FAILED_RUN, "OpenCL error %d in %s", error, doing.c_str());
}

void Driver::open() {
  void *library = open_driver("OpenCL", "EDGEWEB_OPENCL_DRIVER",
                              {"libOpenCL.so.1", "libOpenCL.so", "/vendor/lib64/libOpenCL.so",
                               "/system/vendor/lib64/libOpenCL.so", "/vendor/lib64/egl/libGLES_mali.so"});
#define LOAD(function) function = reinterpret_cast<decltype(function)>(require_symbol(library, #function));
  OPENCL_FUNCTIONS(LOAD)
#undef LOAD
  device = find_device();
  name = text_fact(CL_DEVICE_NAME);
  extensions = text_fact(CL_DEVICE_EXTENSIONS);
  cl_int error;
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error);
  if (error == CL_SUCCESS) queue = clCreateCommandQueue(context, device, 0, &error);
  if (error != CL_SUCCESS) fail(FAILED_ACCELERATOR, "OpenCL error %d in opening %s", error, name.c_str());
  printf("The OpenCL device is %s, with the driver %s\n", name.c_str(), text_fact(CL_DRIVER_VERSION).c_str());
}

void Driver::close() {
  check(clFinish(queue), "finishing");
  check(clReleaseCommandQueue(queue), "releasing the queue");
  check(clReleaseContext(context), "releasing the context");
}
