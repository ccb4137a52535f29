// Scorer, which turns texts into class scores by summing their features' weights.
//
// A dense matrix of every feature's weights would be far larger than the counts, and slow to make. So weights
// are made when a feature is first met, and kept in a cache of bounded size.
#pragma once

#include <functional>
#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "text/features.hpp"

namespace tally {

// A model's answer about some features.
struct WeightLookup {
    Buffer<u8> known;                // Whether the model knows each feature.
    std::span<const double> values;  // For each known feature, a weight for each class.
    std::shared_ptr<void> owner;     // Keeps `values` alive.
};

using WeightFn = std::function<WeightLookup(Family, std::span<const u64> keys)>;

struct ScorerOptions {
    size_t classes;
    bool distinct;    // A feature counts once however often it occurs.
    bool normalised;  // With `distinct`, sums are divided by the square root of the number of words.
    bool centred;     // Each feature's weights lose their mean, since only their differences matter.
    size_t cache_bytes;
};

// Returns the index of the highest of `count` scores that lie `step` apart. A tie goes to the last.
inline i64 argmax_last(const double* scores, size_t count, i64 step) {
    // Each step of a running maximum must wait for the one before, so four run side by side.
    double highest[4] = {scores[0], scores[0], scores[0], scores[0]};
    i64 at = 0;
    for (; at + 4 <= static_cast<i64>(count); at += 4)
        for (i64 i = 0; i < 4; ++i) highest[i] = std::max(highest[i], scores[(at + i) * step]);
    for (; at < static_cast<i64>(count); ++at) highest[0] = std::max(highest[0], scores[at * step]);
    const double top = std::ranges::max(highest);
    i64 last = at - 1;
    while (last != 0 && scores[last * step] != top) --last;
    return last;
}

// Scores one column. Threads may share it.
//
// Each feature has a row of stride() numbers: a weight for each class, its token mass if it is a known word,
// its token mass if it is any word, and padding. So summing rows also gives how much of the text is known.
// A word's row includes the weights of its subwords, so that a cached word costs only one look-up.
class Scorer {
  public:
    Scorer(FeatureConfig config, ScorerOptions options, WeightFn weight_fn);

    size_t classes() const { return options_.classes; }
    size_t stride() const { return stride_; }
    // Sets `out`, which has stride() numbers for each text, to the sum of the rows of each text's features.
    void score(StringSpan texts, double* out);
    // Returns the rows that score() adds for these features. Only words need their spellings.
    Buffer<float> get_rows(Family family, std::span<const u64> keys, StringSpan spellings);

  private:
    struct CacheSlot {
        u64 key;
        u32 row;  // An index into `rows_`, or 0 if the slot is free.
    };
    // One family's hash table from keys to rows.
    struct CacheIndex {
        Buffer<CacheSlot> slots;
        size_t used = 0;

        void insert(CacheSlot slot);
    };
    // The rows that have just been made for some features.
    struct NewRows {
        Buffer<float> rows;
        Buffer<u32> numbers;  // Each feature's row, counting from 1, or 0 if the feature adds nothing.
    };
    class RowAdder;

    NewRows make_rows(Family family, std::span<const u64> keys, StringSpan spellings);
    void cache_rows(Family family, std::span<const u64> keys, const NewRows& made);
    void clear_cache();

    FeatureConfig config_;
    ScorerOptions options_;
    WeightFn weight_fn_;
    size_t stride_;
    // This guards the members below. `weight_fn_` may wait for the GIL, so it never runs with this held.
    std::shared_mutex mutex_;
    std::array<CacheIndex, kFamilies> indices_;
    Buffer<float> rows_;
};

}  // namespace tally
