// Finding rows in the cache, and making room for new ones.
#include "scoring/row_cache.hpp"

#include <mutex>

namespace tally {

RowCache::RowCache(RowLayout layout, size_t most_bytes) : most_bytes_(most_bytes), rows_(layout.stride()) {
    clear();
}

size_t RowCache::add_cached(Family family, std::span<const u64> keys, double* sum, u32* misses) const {
    std::shared_lock lock(mutex_);
    const Slot* slots = indices_[family].slots.data();
    const size_t mask = indices_[family].slots.size() - 1;
    for (u64 key : keys) __builtin_prefetch(slots + (key & mask));
    RowId found[kBatch];
    size_t miss_count = 0;
    for (u32 i = 0; i < keys.size(); ++i) {
        size_t at = keys[i] & mask;
        // Hits and misses are too mixed for a branch to be predicted, so one test stands for both.
        while (std::min<u64>(slots[at].key ^ keys[i], slots[at].row)) at = (at + 1) & mask;
        found[i] = slots[at].row;
        misses[miss_count] = i;
        miss_count += found[i] == kNoRow;
    }
    rows_.add_to({found, keys.size()}, sum);
    return miss_count;
}

void RowCache::insert(Family family, std::span<const u64> keys, const NewRows& made) {
    if (!made.worth_caching.size()) return;
    std::unique_lock lock(mutex_);
    // A full cache is simply emptied. Common features soon return, and a hit needs no bookkeeping.
    size_t bytes = rows_.bytes();
    for (const Index& index : indices_) bytes += index.slots.size() * sizeof(Slot);
    if (bytes > most_bytes_) clear();

    Index& index = indices_[family];
    index.reserve(made.worth_caching.size());
    for (u32 i : made.worth_caching) __builtin_prefetch(&index.slots[keys[i] & (index.slots.size() - 1)]);
    for (u32 i : made.worth_caching) index.insert({keys[i], rows_.append_copy(made.list, made.ids[i])});
}

void RowCache::clear() {
    for (Index& index : indices_) {
        index = {};
        index.slots.zero(512);
    }
    rows_.clear();
}

void RowCache::Index::reserve(size_t more) {
    if (2 * (used + more) <= slots.size()) return;
    Index old = std::exchange(*this, {});
    // A small table grows by more, since moving its slots costs more than the room that it may leave unused.
    slots.zero(std::bit_ceil((old.used < (1 << 15) ? 4 : 2) * (old.used + more)));
    size_t count = 0;
    for (Slot slot : old.slots) {  // Gathering the used slots first takes no branch.
        old.slots[count] = slot;
        count += slot.row != kNoRow;
    }
    for (size_t i = 0; i < count; ++i) insert(old.slots[i]);
}

void RowCache::Index::insert(Slot slot) {
    const size_t mask = slots.size() - 1;
    size_t at = slot.key & mask;
    while (slots[at].row && slots[at].key != slot.key) at = (at + 1) & mask;
    used += !slots[at].row;  // Another thread may have cached the same key meanwhile.
    slots[at] = slot;
}

}  // namespace tally
