// A stable sort for items whose `key` is a hash, and so is spread evenly.
#pragma once

#include <bit>

#include "buffer.hpp"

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

// Calls `visit` with spans that hold all the items in order. Equal keys are never in different spans.
// The first `skip` bits of all the keys must be the same.
template <class T, class Visit>
void in_key_order(std::span<const T> items, int skip, Visit visit) {
    int bits = std::clamp(static_cast<int>(std::bit_width(items.size())) - 11, 1, 10);
    Buffer<T> coarse(items.size()), fine;
    Buffer<size_t> coarse_ends, fine_ends;
    scatter(items, coarse.data(), skip, bits, coarse_ends);
    size_t start = 0;
    for (size_t end : coarse_ends) {
        std::span<const T> group(coarse.data() + start, end - start);
        start = end;
        fine.resize(group.size());
        scatter(group, fine.data(), skip + bits, std::bit_width(group.size() | 1), fine_ends);
        // Few keys are now out of place, and none by far, unless they were chosen to collide.
        size_t moves = 0;
        for (size_t i = 1; i < fine.size() && moves < 32 * fine.size(); ++i) {
            if (fine[i - 1].key <= fine[i].key) continue;
            T item = fine[i];
            size_t j = i;
            for (; j && fine[j - 1].key > item.key; --j, ++moves) fine[j] = fine[j - 1];
            fine[j] = item;
        }
        if (moves >= 32 * fine.size()) std::ranges::stable_sort(fine, {}, &T::key);
        visit(std::span<const T>(fine));
    }
}

}  // namespace tally
