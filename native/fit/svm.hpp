// A linear support vector machine for each class against the rest, by dual coordinate descent.
//
// It minimises ½ |w − w₀|² + Σ cost · max(0, 1 − y w·x)², where x holds what the scorer sums, each feature
// times its factor. Weights are kept with the factors multiplied in, so they are the scorer's as they stand.
#pragma once

#include <vector>

#include "text/features.hpp"

namespace tally {

// Rows, encoded to be visited many times. Each record is a stretch of 32-bit words:
// its size, its cost, |x|², a dual variable for each class, then groups of features that share a scale.
struct Records {
    Buffer<u32> words;
    Buffer<i64> sizes;
};

// Features are numbered in the order in which they are added, after the bias, which is feature 0.
// The caller holds the weights: stride() for each feature. One thread at a time may use a Refiner.
class Refiner {
  public:
    Refiner(size_t classes, float bias_factor);

    size_t classes() const { return classes_; }
    size_t stride() const { return stride_; }
    size_t features() const { return squares_.size(); }
    size_t columns() const { return columns_.size(); }

    // `keys` are each family's features, and `factors` runs over them all. `words` spells every word whose
    // subwords may count, whether or not it is a feature itself.
    void add_column(Reading reading, const std::array<std::span<const u64>, kFamilies>& keys, std::span<const float> factors,
                    Texts words);
    // `truth` has a flag for each row and class.
    Records encode(std::span<const Texts> cells, const bool* truth, std::span<const double> costs);
    // One step on each record at `starts`, in that order. With `afresh`, their dual variables start from 0.
    // If there are `shares`, one for each record, that much of its step is also added to `mean`.
    void train(std::span<u32> records, std::span<const i64> starts, float* weights, bool afresh, float* mean,
               std::span<const float> shares);
    // Sets stride() scores for each record at `starts`.
    void score(std::span<const u32> records, std::span<const i64> starts, const float* weights, float* out);

  private:
    // From keys to numbers other than 0.
    class Index {
      public:
        explicit Index(size_t most) { slots_.zero(std::bit_ceil(2 * most + 2)); }
        u32 find(u64 key) const { return slot(key).value; }
        void set(u64 key, u32 value) { slot(key) = {key, value}; }
        void prefetch(u64 key) const { __builtin_prefetch(&slots_[key & (slots_.size() - 1)]); }

      private:
        struct Slot {
            u64 key;
            u32 value;
        };
        Slot& slot(u64 key) const;
        Buffer<Slot> slots_;
    };
    struct Column {
        Reading reading;
        Index words, pairs;
    };
    struct Group {
        float scale;
        size_t end;  // In `found_`.
    };
    struct Move {
        size_t first;  // Of four classes.
        Float4 steps;
    };

    size_t checked_size(std::span<const u32> records, i64 start) const;
    void expand(const u32* record, size_t size);
    float squared_norm();
    void sum(const float* weights, float* scores) const;
    void move(const float* steps, float share, float* weights);

    size_t classes_, stride_;
    std::vector<Column> columns_;
    Buffer<float> squares_;         // Of each feature's factor.
    Buffer<u32> lists_;             // For each word with subwords: how many features it brings, then those.
    Buffer<u32> found_, repeats_;   // The features of the record in hand; and, all 0 between uses, a count for each.
    Buffer<Group> groups_;
    Buffer<Move> moves_;
};

}  // namespace tally
