// RowCache, which keeps the rows of the features that have been met, in a bounded amount of memory.
#pragma once

#include <shared_mutex>

#include "scoring/weight_source.hpp"

namespace tally {

// Threads may share it.
class RowCache {
  public:
    // The most keys that add_cached takes. What is prefetched for so few is still there when it is used.
    static constexpr size_t kBatch = 256;

    RowCache(RowLayout layout, size_t most_bytes);

    // Adds the cached rows of these features to `sum`. Writes the indices of the other features to `misses`,
    // and returns how many there are.
    size_t add_cached(Family family, std::span<const u64> keys, double* sum, u32* misses) const;
    // Keeps those of the new rows that are worth it.
    void insert(Family family, std::span<const u64> keys, const NewRows& made);

  private:
    struct Slot {
        u64 key;
        RowId row;  // kNoRow if the slot is free.
    };
    // One family's hash table from keys to rows.
    struct Index {
        Buffer<Slot> slots;
        size_t used = 0;

        void reserve(size_t more);
        void insert(Slot slot);
    };

    void clear();

    size_t most_bytes_;
    mutable std::shared_mutex mutex_;  // It guards the members below.
    std::array<Index, kFamilies> indices_;
    RowList rows_;
};

}  // namespace tally
