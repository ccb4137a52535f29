// Scorer, which turns texts into class scores by summing their features' weights.
//
// A dense matrix of every feature's weights would be far larger than the counts, and slow to make. So weights
// are made when a feature is met, and kept in a cache of bounded size.
#pragma once

#include <memory>

#include "scoring/row_cache.hpp"

namespace tally {

struct ScorerOptions {
    bool distinct;    // A feature counts once however often it occurs.
    bool normalised;  // With `distinct`, sums are divided by the square root of the number of words.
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
// A word's row includes the weights of its subwords, so that a cached word costs only one look-up.
class Scorer {
  public:
    // The source is never called while the cache is locked, so it may wait for the GIL.
    Scorer(FeatureConfig config, ScorerOptions options, std::shared_ptr<const WeightSource> source);

    const RowLayout& layout() const { return layout_; }
    // Sets a row of `out` for each text: its scores and its token masses, as layout() places them.
    void score(StringSpan texts, double* out);
    // Sets a row of `out` for each feature: what it adds in score(). Only words need their spellings.
    void get_rows(Family family, std::span<const u64> keys, StringSpan spellings, double* out);

  private:
    class RowMaker;
    class RowAdder;

    FeatureConfig config_;
    ScorerOptions options_;
    std::shared_ptr<const WeightSource> source_;
    RowLayout layout_;
    RowCache cache_;
};

}  // namespace tally
