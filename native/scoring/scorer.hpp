// Texts to scores, through a bounded cache of the features' weights.
#pragma once

#include <functional>
#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "text/features.hpp"

namespace tally {

// What a model says of some features: whether it knows each, and one weight a class for each that it knows.
struct Weights {
    Buffer<u8> known;
    std::span<const double> values;
    std::shared_ptr<void> owner;  // Keeps the values alive.
};

using MakeWeights = std::function<Weights(Family, std::span<const u64>)>;

struct Scoring {
    size_t classes;
    bool distinct;    // A feature counts once however often it occurs.
    bool normalised;  // The sum is divided by the square root of the number of distinct words.
    bool centred;     // Only differences between classes matter, so each row may lose its mean.
    size_t cache_bytes;
};

// The index of the highest of `count` scores that lie `step` apart. A tie goes to the last.
inline i64 last_highest(const double* scores, size_t count, i64 step) {
    double highest[4] = {scores[0], scores[0], scores[0], scores[0]};  // Four at once, since each waits for its last.
    i64 at = 0;
    for (; at + 4 <= static_cast<i64>(count); at += 4)
        for (i64 i = 0; i < 4; ++i) highest[i] = std::max(highest[i], scores[(at + i) * step]);
    for (; at < static_cast<i64>(count); ++at) highest[0] = std::max(highest[0], scores[at * step]);
    const double top = std::ranges::max(highest);
    while (--at && scores[at * step] != top) {}
    return at;
}

// Scores one column. Threads may share it.
//
// A row is a feature's weights, then two measures that are summed along with them: the substance of the
// known words, and of all words. A word's row includes the weights of its subwords.
class Scorer {
  public:
    Scorer(Reading reading, Scoring scoring, MakeWeights make);

    size_t classes() const { return scoring_.classes; }
    size_t stride() const { return stride_; }
    // Sets `out`, of stride() numbers a text, to the sums of the texts' rows.
    void score(Texts texts, double* out);
    // The rows that score() adds for these features. Words need their spellings; other families none.
    Buffer<float> rows(Family family, std::span<const u64> keys, Texts spellings);

  private:
    struct Slot {
        u64 key;
        u32 row;  // 0 in a free slot.
    };
    struct Cache {
        Buffer<Slot> slots;
        size_t used = 0;
    };
    struct Made {
        Buffer<float> rows;
        Buffer<u32> places;  // For each feature: its row, counting from 1, or 0 if it adds nothing.
    };
    class Adder;

    void clear();
    Made make(Family family, std::span<const u64> keys, Texts spellings);
    void remember(Family family, std::span<const u64> keys, const Made& made);
    static void place(Cache& cache, Slot slot);

    Reading reading_;
    Scoring scoring_;
    MakeWeights make_;
    size_t stride_;
    std::shared_mutex mutex_;  // Guards the rest. Never held while `make_` runs.
    std::array<Cache, kFamilies> caches_;
    Buffer<float> rows_;
};

}  // namespace tally
