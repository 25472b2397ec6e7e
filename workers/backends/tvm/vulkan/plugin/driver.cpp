#include "driver.h"

#include <algorithm>
#include <utility>

#include "plugin.h"

Driver vk;

namespace {

/* Makes both of the calls that Vulkan's lists take. */
template <typename Item, typename List>
std::vector<Item> listed(List list) {
  uint32_t count = 0;
  list(&count, nullptr);
  std::vector<Item> items(count);
  list(&count, items.data());
  items.resize(count);
  return items;
}

void create_instance() {
  void *library = open_driver("Vulkan", "EDGEWEB_VULKAN_DRIVER", {"libvulkan.so.1", "libvulkan.so"});
  auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(require_symbol(library, "vkGetInstanceProcAddr"));
  auto application = blank<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.apiVersion = VK_API_VERSION_1_1;
  auto wanted = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  wanted.pApplicationInfo = &application;
  auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  if (VkResult result = create(&wanted, nullptr, &vk.instance)) {
    fail(FAILED_ACCELERATOR, "Vulkan error %d in vkCreateInstance: there is no driver for Vulkan 1.1", result);
  }
#define LOAD(function)                                                         \
  vk.function = reinterpret_cast<PFN_##function>(find(vk.instance, #function)); \
  if (!vk.function) fail(FAILED_ACCELERATOR, "the Vulkan driver lacks " #function);
  VULKAN_FUNCTIONS(LOAD)
#undef LOAD
}

/* A software renderer could be mistaken for the GPU, so one is accepted only on the simulator. */
VkPhysicalDevice find_gpu() {
  auto all = listed<VkPhysicalDevice>([](auto... list) { vk.vkEnumeratePhysicalDevices(vk.instance, list...); });
  for (VkPhysicalDevice gpu : all) {
    vk.vkGetPhysicalDeviceProperties(gpu, &vk.properties);
    bool is_real = vk.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU || getenv("EDGEWEB_SIMULATED");
    if (is_real && vk.properties.apiVersion >= VK_API_VERSION_1_1) return gpu;
  }
  fail(FAILED_ACCELERATOR, "none of the %zu Vulkan devices is a GPU with Vulkan 1.1", all.size());
}

uint32_t compute_family(VkPhysicalDevice gpu) {
  auto all = listed<VkQueueFamilyProperties>([&](auto... list) { vk.vkGetPhysicalDeviceQueueFamilyProperties(gpu, list...); });
  for (uint32_t family = 0; family < all.size(); family++) {
    if (all[family].queueFlags & VK_QUEUE_COMPUTE_BIT) return family;
  }
  fail(FAILED_ACCELERATOR, "%s has no queue that computes", vk.properties.deviceName);
}

/* With each feature for small number types that the GPU has. */
void create_device(VkPhysicalDevice gpu) {
  auto math = blank<VkPhysicalDeviceShaderFloat16Int8Features>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES);
  auto bytes = blank<VkPhysicalDevice8BitStorageFeatures>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES);
  auto halves = blank<VkPhysicalDevice16BitStorageFeatures>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES);
  auto chain = blank<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  chain.pNext = &halves;
  auto offered = listed<VkExtensionProperties>([&](auto... list) { vk.vkEnumerateDeviceExtensionProperties(gpu, nullptr, list...); });
  std::vector<const char *> extensions;
  auto add = [&](const char *name, auto &features) {
    auto is_it = [&](const VkExtensionProperties &each) { return std::strcmp(each.extensionName, name) == 0; };
    if (std::none_of(offered.begin(), offered.end(), is_it)) return;
    extensions.push_back(name);
    features.pNext = std::exchange(chain.pNext, &features);
  };
  add(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, math);
  add(VK_KHR_8BIT_STORAGE_EXTENSION_NAME, bytes);
  vk.vkGetPhysicalDeviceFeatures2(gpu, &chain);
  /* The others, such as robust buffer access, would cost time. */
  VkBool32 has_int16 = std::exchange(chain.features, {}).shaderInt16;
  chain.features.shaderInt16 = has_int16;
  vk.features = {{9, "shaderFloat16", math.shaderFloat16 != 0},
                 {22, "shaderInt16", has_int16 != 0},
                 {39, "shaderInt8", math.shaderInt8 != 0},
                 {4433, "storageBuffer16BitAccess", halves.storageBuffer16BitAccess != 0},
                 {4448, "storageBuffer8BitAccess", bytes.storageBuffer8BitAccess != 0}};

  const float priority = 1;
  auto queue = blank<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue.queueFamilyIndex = vk.queue_family;
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  auto wanted = blank<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  wanted.pNext = &chain;
  wanted.queueCreateInfoCount = 1;
  wanted.pQueueCreateInfos = &queue;
  wanted.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  wanted.ppEnabledExtensionNames = extensions.data();
  if (VkResult result = vk.vkCreateDevice(gpu, &wanted, nullptr, &vk.device)) {
    fail(FAILED_ACCELERATOR, "Vulkan error %d in opening %s", result, vk.properties.deviceName);
  }
}

}  // namespace

void check(VkResult result, const char *doing) {
  if (result == VK_SUCCESS) return;
  bool is_memory = result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
  fail(is_memory ? FAILED_MEMORY : FAILED_RUN, "Vulkan error %d in %s", result, doing);
}

void Driver::open() {
  create_instance();
  VkPhysicalDevice gpu = find_gpu();
  vkGetPhysicalDeviceMemoryProperties(gpu, &memory);
  queue_family = compute_family(gpu);
  create_device(gpu);
  vkGetDeviceQueue(device, queue_family, 0, &queue);
  printf("The Vulkan device is %s\n", properties.deviceName);
}

void Driver::close() {
  vkDestroyDevice(device, nullptr);
  vkDestroyInstance(instance, nullptr);
}

void Driver::require(const std::string &what, uint64_t need, uint64_t limit) const {
  if (need <= limit) return;
  fail(FAILED_LOAD, "%s is %s, and %s allows %s", what.c_str(), std::to_string(need).c_str(), properties.deviceName,
       std::to_string(limit).c_str());
}
