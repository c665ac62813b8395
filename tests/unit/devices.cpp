#include "support/devices.hpp"

namespace bellmax::test {

std::vector<Device> devices_to_test() { return {Device::reference, Device::cpu, Device::cuda}; }

unsigned slowness(Device device) { return device == Device::cuda ? 10 : 1; }

}  // namespace bellmax::test
