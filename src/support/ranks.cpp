#include "support/ranks.hpp"

#include <algorithm>
#include <numeric>

namespace bellmax::ranks {
namespace {

void transfer(bool sending, int peer, const void* data, std::size_t bytes) {
  const Network::Message message{peer, const_cast<void*>(data), bytes};
  network->post({&message, sending ? 1U : 0U}, {&message, sending ? 0U : 1U});
  network->complete();
}

}  // namespace

double max(double value) { return several() ? std::ranges::max(gather(value)) : value; }

std::uint64_t sum(std::uint64_t value) {
  if (!several()) return value;
  const Buffer<std::uint64_t> all = gather(value);
  return std::reduce(all.begin(), all.end());
}

void send_to_first(std::string_view bytes) {
  const std::uint64_t size = bytes.size();
  transfer(true, 0, &size, sizeof size);
  transfer(true, 0, bytes.data(), size);
}

void receive_streams(const std::function<void(std::string_view)>& take) {
  Buffer<char> piece;
  for (int peer = 1; peer < count(); peer += piece.empty() ? 1 : 0) {
    std::uint64_t size = 0;
    transfer(false, peer, &size, sizeof size);
    piece.resize(size);
    transfer(false, peer, piece.data(), size);
    take({piece.data(), piece.size()});
  }
}

}  // namespace bellmax::ranks
