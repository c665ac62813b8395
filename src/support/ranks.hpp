#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "support/network.hpp"
#include "support/parallel.hpp"

// The processes that share one solve under mpirun. All of them run the same code on their own
// states, and must make the calls below in the same order. A single process just gets its own items
// back.
namespace bellmax::ranks {

/// Null unless the command line has found itself started on several ranks.
inline Network* network = nullptr;

inline bool several() { return network != nullptr; }
inline int count() { return several() ? network->size : 1; }
inline int own() { return several() ? network->rank : 0; }

/// While it lives, this rank acts as a single process.
class Alone {
 public:
  Alone() = default;
  Alone(const Alone&) = delete;
  Alone& operator=(const Alone&) = delete;
  ~Alone() { network = others_; }

 private:
  Network* others_ = std::exchange(network, nullptr);
};

template <class T>
Buffer<T> gather(const T& item) {
  Buffer<T> all(count(), item);
  if (several()) network->gather(&item, all.data(), sizeof item);
  return all;
}

/// Joins the ranks' results in order, with `merge`.
template <class Result>
Result merged(const Result& result) {
  if (!several()) return result;
  Result total{};
  for (const Result& part : gather(result)) total.merge(part);
  return total;
}

double max(double value);
std::uint64_t sum(std::uint64_t value);
inline bool any(bool holds) { return max(holds ? 1 : 0) > 0; }

/// Sends item list i to rank i, and returns what each rank has sent here.
template <class T>
std::vector<Buffer<T>> exchange(std::vector<Buffer<T>> outgoing) {
  std::vector<std::uint64_t> sent;
  for (const Buffer<T>& items : outgoing) sent.push_back(items.size());
  std::vector<std::uint64_t> coming(sent.size());
  std::vector<Buffer<T>> incoming(sent.size());
  const auto transfer = [&](const auto& send, const auto& receive) {
    std::vector<Network::Message> sends;
    std::vector<Network::Message> receives;
    for (int peer = 0; peer < count(); ++peer) {
      sends.push_back(send(peer));
      receives.push_back(receive(peer));
    }
    network->post(sends, receives);
    network->complete();
  };
  const auto size_in = [](std::vector<std::uint64_t>& sizes) {
    return [&sizes](int peer) { return Network::Message{peer, &sizes[peer], sizeof sizes[0]}; };
  };
  const auto items_in = [](std::vector<Buffer<T>>& lists) {
    return [&lists](int peer) {
      return Network::Message{peer, lists[peer].data(), lists[peer].bytes()};
    };
  };
  transfer(size_in(sent), size_in(coming));
  for (std::size_t peer = 0; peer < coming.size(); ++peer) incoming[peer].resize(coming[peer]);
  transfer(items_in(outgoing), items_in(incoming));
  return incoming;
}

/// All ranks' items, in order.
template <class T>
Buffer<T> concatenate(Buffer<T> items) {
  if (!several()) return items;
  Buffer<T> all;
  for (const Buffer<T>& part : exchange(std::vector<Buffer<T>>(count(), items))) all.append(part);
  return all;
}

/// Hands the first rank a piece of a stream; an empty one ends it.
void send_to_first(std::string_view bytes);
/// On the first rank: takes each other rank's stream in turn.
void receive_streams(const std::function<void(std::string_view)>& take);

}  // namespace bellmax::ranks

namespace bellmax {

/// `parallel_max` over all ranks.
template <class Index, class Item>
double global_max(Index count, const Item& item, std::size_t grain = default_grain) {
  return ranks::max(parallel_max(count, item, grain));
}

}  // namespace bellmax
