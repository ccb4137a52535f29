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
    // One family's rows, and a hash table from keys to them.
    struct FamilyRows {
        explicit FamilyRows(size_t stride) : list(stride) { slots.zero(512); }

        size_t bytes() const { return list.bytes() + slots.size() * sizeof(Slot); }
        void reserve_slots(size_t more);
        void insert(Slot slot);

        RowList list;
        Buffer<Slot> slots;
        size_t used_slots = 0;
    };

    void make_room(Family growing);

    size_t stride_, most_bytes_;
    mutable std::shared_mutex mutex_;  // It guards `families_`.
    std::array<FamilyRows, kFamilies> families_;
};

}  // namespace tally
