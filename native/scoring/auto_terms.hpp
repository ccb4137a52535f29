// The terms of the `auto` rule, computed from one family's counts. A feature's weight for a class is the sum
// of its terms, each times a fitted coefficient. docs/internals/auto.md gives the formulas, and this file
// uses its symbols: n is a count of rows, q is n scaled to a class of the mean size, Q = Σ q and R = Σ n.
//
// A saved model's coefficients belong to exactly these terms, so the terms and their order must never change.
#pragma once

#include <vector>

#include "counts/table.hpp"

namespace tally {

// A feature has four gates: 1, its purity, how common it is, and how much it repeats. Each of five terms
// enters once under each gate g, at these indices:
//
//     2 g      log(1 + q / 0.03)          8 + 2 g   q / (Q + 1)          16 + g   the class-size term
//     2 g + 1  log(1 + q / 3)             9 + 2 g   n / (R + 1)
//
// The first sixteen are zero for a class that does not hold the feature, so only entries have them.
constexpr size_t kGates = 4;
constexpr size_t kEntryTerms = 4 * kGates;
constexpr size_t kTerms = kEntryTerms + kGates;

constexpr double kLargestCount = 1e25;  // Counts are capped so that sums of floats stay finite.

// What the terms need to know about the classes. A class's size is the sum of its n over all the features.
struct ClassSizes {
    // With `multilabel`, the table has an extra last class that counts every row.
    ClassSizes(const CountTable& table, bool multilabel);

    // Returns q / n for a class that has lost `removed` from its size.
    double compute_scale(size_t label, double removed) const;

    // Writes the q and the n of some rows of a class, whose q / n is `scale`.
    //
    // Only a left-out text's class has a changed scale, so the true ratio of q to n would give its label
    // away. Deriving n from q at the full class size keeps the ratio the same for every text.
    void scale_rows(size_t label, double rows, double scale, float* counts) const {
        counts[0] = static_cast<float>(std::min(rows * scale, kLargestCount));
        counts[1] = counts[0] * inverse_scales[label];
    }

    bool is_multilabel() const { return totals.size() > classes; }

    size_t classes;  // This leaves out the extra class.
    double mean;
    std::vector<double> totals;
    std::vector<double> scales;         // q / n for each class at its full size.
    std::vector<float> inverse_scales;  // n / q.
    std::vector<float> size_terms;      // The log of each class's size over the mean, or 1 with `multilabel`.
};

// What a feature's terms take from the feature as a whole.
struct FeatureGates {
    Float4 gates;
    float inverse_q_total;  // 1 / (Q + 1)
    float inverse_n_total;  // 1 / (R + 1)

    // Returns what multiplies an entry's two logarithms, its q and its n, in the weight of its class.
    [[gnu::always_inline]] Float4 entry_coefficients(const float* coefficients) const {
        auto apply_gates = [&](const float* c) {
            return (c[0] + c[2] * gates[1]) + (c[4] * gates[2] + c[6] * gates[3]);
        };
        return Float4{apply_gates(coefficients), apply_gates(coefficients + 1),
                      apply_gates(coefficients + 8) * inverse_q_total,
                      apply_gates(coefficients + 9) * inverse_n_total};
    }

    // The rest of each class's weight is this times its size term.
    float size_coefficient(const float* coefficients) const {
        const float* c = coefficients + kEntryTerms;
        return (c[0] + c[1] * gates[1]) + (c[2] * gates[2] + c[3] * gates[3]);
    }
};

// One known feature's terms. The arrays are valid only during the call that receives this.
struct FeatureTerms : FeatureGates {
    size_t index;  // The feature's position among the records that were given.
    size_t entries;
    const u32* labels;    // Each entry's class.
    const float* logs;    // Each entry's two logarithms.
    const float* counts;  // Each entry's q and n.

    // Calls `visit(label, weight)` for each entry, with the part of its weight that the entry terms give.
    template <class Visit>
    [[gnu::always_inline]] void for_each_entry_weight(const float* coefficients, Visit visit) const {
        const Float4 per = entry_coefficients(coefficients);
        for (size_t i = 0; i < entries; ++i) {
            const float from_logs = per[0] * logs[2 * i] + per[1] * logs[2 * i + 1];
            const float from_counts = per[2] * counts[2 * i] + per[3] * counts[2 * i + 1];
            visit(labels[i], from_logs + from_counts);
        }
    }
};

// The sums over a feature's entries from which its gates come.
struct FeatureSums {
    double q = 0, n = 0, q_squares = 0;
    double rows = 0, occurrences = 0;  // Each row counts once, however many labels it has.

    // Adds an entry's q and n, or with a sign of -1 takes them away.
    void add(double entry_q, double entry_n, double sign = 1) {
        q += sign * entry_q;
        n += sign * entry_n;
        q_squares += sign * entry_q * entry_q;
    }
};

// Calls `visit` with each entry of a real class, and sets the rows and the occurrences of `sums`.
template <class Visit>
[[gnu::always_inline]] inline void for_each_entry(Record record, size_t classes, FeatureSums& sums,
                                                  Visit visit) {
    record.for_each([&](Entry entry) __attribute__((always_inline)) {
        if (entry.label == classes) [[unlikely]] {  // The extra class of all rows comes last.
            sums.rows = entry.rows;
            sums.occurrences = entry.occurrences;
            return;
        }
        sums.rows += entry.rows;
        sums.occurrences += entry.occurrences;
        visit(entry);
    });
}

// Writes the two logarithms of each entry, given its q and n.
[[gnu::always_inline]] inline void take_logs(const float* __restrict counts, float* __restrict logs,
                                             size_t entries) {
    for (size_t i = 0; i < entries; ++i) {
        logs[2 * i] = 1 + counts[2 * i] * (1 / 0.03f);
        logs[2 * i + 1] = 1 + counts[2 * i] * (1 / 3.0f);
    }
    for (size_t i = 0; i < 2 * entries; ++i) logs[i] = fast_log(logs[i]);
}

// Computes the gates of a batch of features. Logarithms and divisions vectorise only over long arrays.
class GateBatch {
  public:
    static constexpr size_t kSize = 128;

    [[gnu::always_inline]] void set(size_t i, const FeatureSums& sums, bool multilabel) {
        const double rows = std::min(sums.rows, kLargestCount);
        q_totals_[i] = static_cast<float>(sums.q + 1);
        n_totals_[i] = static_cast<float>((multilabel ? rows : sums.n) + 1);
        commonness_[i] = static_cast<float>(multilabel ? rows : sums.q);
        q_squares_[i] = sums.q_squares;
        rows_[i] = sums.rows;
        occurrences_[i] = sums.occurrences;
    }

    // Works out the gates of the first `features`, in place.
    [[gnu::always_inline]] void finish(size_t features) {
        for (size_t i = 0; i < features; ++i) {
            purities_[i] = static_cast<float>(std::sqrt(q_squares_[i]));
            repeats_[i] = static_cast<float>((std::max(occurrences_[i], rows_[i]) + 1) / (rows_[i] + 1));
        }
        for (size_t i = 0; i < features; ++i) {
            q_totals_[i] = 1 / q_totals_[i];
            n_totals_[i] = 1 / n_totals_[i];
            purities_[i] *= q_totals_[i];
            commonness_[i] = fast_log(1 + commonness_[i] * (1 / 3.0f));
            repeats_[i] = fast_log(repeats_[i]);
        }
    }

    [[gnu::always_inline]] FeatureGates get(size_t i) const {
        return {Float4{1, purities_[i], commonness_[i], repeats_[i]}, q_totals_[i], n_totals_[i]};
    }

  private:
    // After `finish`, the two totals hold their inverses.
    float q_totals_[kSize], n_totals_[kSize], purities_[kSize], commonness_[kSize], repeats_[kSize];
    double q_squares_[kSize], rows_[kSize], occurrences_[kSize];
};

// Computes the terms of many features, a batch at a time.
class AutoTerms {
  public:
    explicit AutoTerms(const ClassSizes& sizes);

    // Calls `visit` with the FeatureTerms of each record that is known.
    template <class Visit>
    [[gnu::always_inline]] void for_each(std::span<const Record> records, Visit visit) {
        for (size_t next = 0; next < records.size();) {
            size_t features = 0, entries = 0;
            for (; next < records.size() && features < GateBatch::kSize && entries < kBatchEntries; ++next) {
                FeatureSums sums;
                const size_t end = decode(records[next], entries, sums);
                if (!(sums.rows > 0)) continue;
                entries = end;
                gates_.set(features, sums, sizes_.is_multilabel());
                indices_[features] = next;
                ends_[features++] = entries;
            }
            take_logs(counts_.data(), logs_.data(), entries);
            gates_.finish(features);
            for (size_t i = 0, start = 0; i < features; start = ends_[i++])
                visit(FeatureTerms{gates_.get(i), indices_[i], ends_[i] - start, &labels_[start],
                                   &logs_[2 * start], &counts_[2 * start]});
        }
    }

  private:
    static constexpr size_t kBatchEntries = 512;

    // Adds a record's entries to those of the batch, which end at `end`. Returns their new end.
    [[gnu::always_inline]] size_t decode(Record record, size_t end, FeatureSums& sums) {
        const double* scales = sizes_.scales.data();
        u32* labels = labels_.data();
        float* counts = counts_.data();
        for_each_entry(record, sizes_.classes, sums, [&](Entry entry) __attribute__((always_inline)) {
            labels[end] = entry.label;
            sizes_.scale_rows(entry.label, entry.rows, scales[entry.label], counts + 2 * end);
            sums.add(counts[2 * end], counts[2 * end + 1]);
            ++end;
        });
        return end;
    }

    const ClassSizes& sizes_;
    // The batch's entries. There is room for a last feature to overrun kBatchEntries by all its classes.
    Buffer<u32> labels_;
    Buffer<float> counts_, logs_;
    size_t indices_[GateBatch::kSize], ends_[GateBatch::kSize];
    GateBatch gates_;
};

}  // namespace tally
