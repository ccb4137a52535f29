// The solver behind `--refine`: a linear support vector machine for each class against the rest, trained by
// dual coordinate descent.
//
// It minimises ½ |w − w₀|² + Σ cost · max(0, 1 − y w·x)². Here w₀ is the weights that the caller starts with,
// and x is the features that a Scorer would sum, each times its factor. The weights are stored with the
// factors multiplied in, so that a Scorer can use them as they are.
#pragma once

#include <vector>

#include "text/features.hpp"

namespace tally {

// Training visits each row many times, so rows are tokenised once and encoded as records of 32-bit values:
//
//     size, cost, |x|², a dual variable for each class, groups...
//
// A group is a scale, a count, and that many items. An item is a feature's number, or a reference to a list
// of the features that one word brings: itself and its subwords.
struct EncodedRows {
    Buffer<u32> records;
    Buffer<i64> sizes;
};

// The weights of some neighbouring classes: for each feature, `stride` of them, which is a multiple of four.
// Any that lie past the last class are padding.
struct ClassGroup {
    size_t first, stride;
    float* weights;
};

// Feature 0 is the bias, and the others are numbered in the order in which they are added. The caller holds
// the weights. Once the columns are added, threads may share a solver.
//
// Each class's SVM is a problem of its own, and its sums are made in the same order however the classes are
// grouped. So threads may train different groups on the same records, and get what one thread would.
class SvmSolver {
  public:
    SvmSolver(size_t classes, float bias_factor);

    size_t classes() const { return classes_; }
    size_t features() const { return squared_factors_.size(); }
    size_t columns() const { return columns_.size(); }

    // Adds a column's features. `keys` lists each family's, and `factors` has one for each, family after
    // family. `words` spells every word whose subwords may count, whether or not it is a feature itself.
    void add_column(FeatureConfig config, const std::array<std::span<const u64>, kFamilies>& keys,
                    std::span<const float> factors, StringSpan words);

    // `cells` has the rows' cells in each column, and `truth` has a flag for each row and class.
    EncodedRows encode(std::span<const StringSpan> cells, const bool* truth,
                       std::span<const double> costs) const;

    // Takes one step on the record at each of `starts`, in that order. On the `first_pass`, their dual
    // variables start from zero. Unless `shares` is empty, it has one number for each record, and that much
    // of the record's step is also added to `mean`, which is laid out as the group's weights are.
    void train(std::span<u32> records, std::span<const i64> starts, ClassGroup group, bool first_pass,
               float* mean, std::span<const float> shares) const;

    // Writes `group.stride` scores to `out` for the record at each of `starts`.
    void score(std::span<const u32> records, std::span<const i64> starts, ClassGroup group, float* out) const;

  private:
    // A hash table from keys to items, with room for `most` of them. An item of 0 means that there is none.
    class ItemIndex {
      public:
        explicit ItemIndex(size_t most) { slots_.zero(std::bit_ceil(2 * most + 2)); }
        u32 find(u64 key) const { return find_slot(key).item; }
        void set(u64 key, u32 item) { find_slot(key) = {key, item}; }
        void prefetch(u64 key) const { __builtin_prefetch(&slots_[key & (slots_.size() - 1)]); }

      private:
        struct Slot {
            u64 key;
            u32 item;
        };
        Slot& find_slot(u64 key) const;
        Buffer<Slot> slots_;
    };
    struct ColumnIndex {
        FeatureConfig config;
        ItemIndex words, pairs;
    };
    struct ScaleGroup {
        float scale;
        size_t end;  // Where its features end in the row's.
    };
    // The features of one record, with the lists expanded.
    struct Row {
        Buffer<u32> features;
        Buffer<ScaleGroup> groups;
    };
    // The steps of four neighbouring classes.
    struct StepBlock {
        size_t offset;
        Float4 steps;
    };

    // Returns the size of the record at `start`, or throws if it cannot be one.
    size_t check_record(std::span<const u32> records, i64 start) const;
    void load_row(const u32* record, size_t size, Row& row) const;
    // `repeats` has a zero for each feature, before and after.
    float compute_squared_norm(const Row& row, u32* repeats) const;
    static void compute_scores(const Row& row, ClassGroup group, float* scores);
    void apply_steps(const Row& row, std::span<const StepBlock> blocks, size_t stride, float* weights) const;

    size_t classes_;
    std::vector<ColumnIndex> columns_;
    Buffer<float> squared_factors_;
    Buffer<u32> lists_;  // For each word that has subwords: how many features it brings, and then those.
};

}  // namespace tally
