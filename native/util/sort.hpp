// Stable sorting of items by a 64-bit `key`.
//
// The keys are hashes and so are spread evenly. Grouping items by their leading bits therefore does nearly
// all the work, in linear time.
#pragma once

#include <bit>
#include <vector>

#include "util/buffer.hpp"

namespace tally {

// Copies `items` to `out`, grouped by the `bits` bits of their keys that follow the first `shared_bits`.
// `ends` is scratch space.
template <class T>
void scatter(std::span<const T> items, T* out, int shared_bits, int bits, Buffer<size_t>& ends) {
    auto group_of = [&](const T& item) { return item.key << shared_bits >> (64 - bits); };
    ends.zero(size_t{1} << bits);
    for (const T& item : items) ++ends[group_of(item)];
    size_t total = 0;
    for (size_t& end : ends) {
        const size_t count = end;
        end = total;
        total += count;
    }
    for (const T& item : items) out[ends[group_of(item)]++] = item;
}

// Sorts `items` into `out`. All the keys must agree in their first `shared_bits`. `ends` is scratch space.
template <class T>
void sort_by_key(std::span<const T> items, int shared_bits, Buffer<T>& out, Buffer<size_t>& ends) {
    out.resize(items.size());
    scatter(items, out.data(), shared_bits, static_cast<int>(std::bit_width(items.size() | 1)), ends);
    // Few keys are now out of place, and none by far, so an insertion sort finishes the job. Keys that were
    // chosen to collide would make it quadratic, so it gives way to an ordinary sort after too many moves.
    size_t moves = 0;
    for (size_t i = 1; i < out.size() && moves < 32 * out.size(); ++i) {
        if (out[i - 1].key <= out[i].key) continue;
        T item = out[i];
        size_t j = i;
        for (; j && out[j - 1].key > item.key; --j) {
            out[j] = out[j - 1];
            ++moves;
        }
        out[j] = item;
    }
    if (moves >= 32 * out.size()) std::ranges::stable_sort(out, {}, &T::key);
}

// Sorting or counting is much quicker when the items fit in the processor's cache. This splits items
// by the leading bits of their keys into partitions that do.
template <class T>
class Partitions {
  public:
    // All the keys must agree in their first `shared_bits`.
    Partitions(size_t expected, int shared_bits)
        : shared_bits_(shared_bits),
          bits_(std::clamp(static_cast<int>(std::bit_width(expected)) - 12, 1, 8)),
          chunks_(size_t{1} << bits_) {
        next_.zero(chunks_.size());
        items_.reserve(expected + expected / 2);  // Growing later would break up huge pages.
    }

    // How many leading bits the keys within one partition agree in.
    int shared_bits() const { return shared_bits_ + bits_; }

    [[gnu::always_inline]] void add(const T& item) {
        const size_t partition = item.key << shared_bits_ >> (64 - bits_);
        size_t at = next_[partition];
        if (at % kChunk == 0) [[unlikely]] {  // The partition's last chunk is full, or it has none yet.
            at = static_cast<size_t>(items_.extend(kChunk) - items_.data());
            chunks_[partition].push_back(at);
        }
        __builtin_prefetch(reinterpret_cast<const char*>(&items_[at]) + 128, 1);
        items_[at] = item;
        next_[partition] = at + 1;
    }

    // Calls `visit` with each partition in the order of the keys. Its items are in the order of adding.
    template <class Visit>
    void for_each(Visit visit) const {
        Buffer<T> gathered;
        for (size_t partition = 0; partition < chunks_.size(); ++partition) {
            gathered.clear();
            for (size_t start : chunks_[partition]) {
                const bool is_last = start == chunks_[partition].back();
                gathered.append(&items_[start], is_last ? next_[partition] - start : kChunk);
            }
            visit(std::span<const T>(gathered));
        }
    }

  private:
    static constexpr size_t kChunk = 512;

    int shared_bits_, bits_;
    Buffer<T> items_;      // Chunks of kChunk items, each of which belongs to one partition.
    Buffer<size_t> next_;  // Where each partition's next item goes.
    std::vector<std::vector<size_t>> chunks_;  // Where each partition's chunks start.
};

}  // namespace tally
