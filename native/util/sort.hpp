// Stable sorting of items whose `key` is a hash, and so is spread evenly.
#pragma once

#include <bit>
#include <vector>

#include "util/buffer.hpp"

namespace tally {

// Moves `items` to `out`, grouped by `bits` bits of their keys, and gives the end of each group.
template <class T>
void scatter(std::span<const T> items, T* out, int skip, int bits, Buffer<size_t>& ends) {
    auto group = [&](const T& item) { return item.key << skip >> (64 - bits); };
    ends.zero(size_t{1} << bits);
    for (const T& item : items) ++ends[group(item)];
    size_t total = 0;
    for (size_t& end : ends) total += std::exchange(end, total);
    for (const T& item : items) out[ends[group(item)]++] = item;
}

// Sorts `items` into `out`. The first `skip` bits of all the keys must be the same.
template <class T>
void sort_by_key(std::span<const T> items, int skip, Buffer<T>& out, Buffer<size_t>& ends) {
    out.resize(items.size());
    scatter(items, out.data(), skip, static_cast<int>(std::bit_width(items.size() | 1)), ends);
    // Few keys are now out of place, and none by far, unless they were chosen to collide.
    size_t moves = 0;
    for (size_t i = 1; i < out.size() && moves < 32 * out.size(); ++i) {
        if (out[i - 1].key <= out[i].key) continue;
        T item = out[i];
        size_t j = i;
        for (; j && out[j - 1].key > item.key; --j, ++moves) out[j] = out[j - 1];
        out[j] = item;
    }
    if (moves >= 32 * out.size()) std::ranges::stable_sort(out, {}, &T::key);
}

// Deals items into piles by the first bits of their keys, so that each pile fits in the processor's cache.
template <class T>
class Piles {
  public:
    // The first `skip` bits of all the keys must be the same.
    Piles(size_t expected, int skip)
        : skip_(skip), bits_(std::clamp(static_cast<int>(std::bit_width(expected)) - 12, 1, 8)), chunks_(size_t{1} << bits_) {
        next_.zero(chunks_.size());
        items_.reserve(expected + expected / 2);  // Growing in place would break up huge pages.
    }

    int skip() const { return skip_ + bits_; }  // How many first bits the keys of a pile share.

    [[gnu::always_inline]] void add(const T& item) {
        const size_t pile = item.key << skip_ >> (64 - bits_);
        size_t at = next_[pile];
        if (at % kChunk == 0) [[unlikely]] chunks_[pile].push_back(at = static_cast<size_t>(items_.extend(kChunk) - items_.data()));
        __builtin_prefetch(reinterpret_cast<const char*>(&items_[at]) + 128, 1);
        items_[at] = item;
        next_[pile] = at + 1;
    }

    // Calls `visit` with each pile's items, in the order in which they were added.
    template <class Visit>
    void each(Visit visit) const {
        Buffer<T> pile;
        for (size_t at = 0; at < chunks_.size(); ++at) {
            pile.clear();
            for (size_t start : chunks_[at]) pile.append(&items_[start], start == chunks_[at].back() ? next_[at] - start : kChunk);
            visit(std::span<const T>(pile));
        }
    }

  private:
    static constexpr size_t kChunk = 512;

    int skip_, bits_;
    Buffer<T> items_;
    Buffer<size_t> next_;
    std::vector<std::vector<size_t>> chunks_;
};

}  // namespace tally
