// Finding rows in the cache, and making room for new ones.
#include "scoring/row_cache.hpp"

#include <mutex>

namespace tally {

RowCache::RowCache(RowLayout layout, size_t most_bytes)
    : stride_(layout.stride()),
      most_bytes_(most_bytes),
      families_{FamilyRows(stride_), FamilyRows(stride_), FamilyRows(stride_)} {}

size_t RowCache::add_cached(Family family, std::span<const u64> keys, double* sum, u32* misses) const {
    std::shared_lock lock(mutex_);
    const Slot* slots = families_[family].slots.data();
    const size_t mask = families_[family].slots.size() - 1;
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
    families_[family].list.add_to({found, keys.size()}, sum);
    return miss_count;
}

void RowCache::insert(Family family, std::span<const u64> keys, const NewRows& made) {
    if (!made.worth_caching.size()) return;
    std::unique_lock lock(mutex_);
    make_room(family);
    FamilyRows& own = families_[family];
    own.reserve_slots(made.worth_caching.size());
    for (u32 i : made.worth_caching) __builtin_prefetch(&own.slots[keys[i] & (own.slots.size() - 1)]);
    for (u32 i : made.worth_caching) own.insert({keys[i], own.list.append_copy(made.list, made.ids[i])});
}

// A full cache simply forgets a whole family. Common features soon return, and a hit needs no bookkeeping.
void RowCache::make_room(Family growing) {
    const size_t words = families_[Words].bytes(), pairs = families_[Pairs].bytes();
    const size_t subwords = families_[Subwords].bytes();
    if (words + pairs + subwords <= most_bytes_) return;
    // Subwords are kept the longest, since a word's row is quick to make again from theirs.
    const Family forgotten = subwords > 4 * (words + pairs) ? Subwords : words > pairs ? Words : Pairs;
    FamilyRows old = std::exchange(families_[forgotten], FamilyRows(stride_));
    if (forgotten != growing) return;
    old.list.clear();  // Its memory is about to be needed again, and new pages are slow to get.
    families_[forgotten].list = std::move(old.list);
}

void RowCache::FamilyRows::reserve_slots(size_t more) {
    if (2 * (used_slots + more) <= slots.size()) return;
    Buffer<Slot> old = std::move(slots);
    // A small table grows by more, since moving its slots costs more than the room that it may leave unused.
    slots.zero(std::bit_ceil((used_slots < (1 << 15) ? 4 : 2) * (used_slots + more)));
    size_t count = 0;
    for (Slot slot : old) {  // Gathering the used slots first takes no branch.
        old[count] = slot;
        count += slot.row != kNoRow;
    }
    used_slots = 0;
    for (size_t i = 0; i < count; ++i) insert(old[i]);
}

void RowCache::FamilyRows::insert(Slot slot) {
    const size_t mask = slots.size() - 1;
    size_t at = slot.key & mask;
    while (slots[at].row && slots[at].key != slot.key) at = (at + 1) & mask;
    used_slots += !slots[at].row;  // Another thread may have cached the same key meanwhile.
    slots[at] = slot;
}

}  // namespace tally
