// The terms of the `auto` rule, computed from one family's counts. A feature's weight for a class is the sum
// of its terms, each times a fitted coefficient. docs/auto.md gives the formulas, and this file uses its
// symbols: n is a count of rows, q is n scaled to a class of the mean size, Q = Σ q and R = Σ n.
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

// What the terms need to know about the classes. A class's size is the sum of its n over all the features.
struct ClassSizes {
    // With `multilabel`, the table has an extra last class that counts every row.
    ClassSizes(const CountTable& table, bool multilabel);

    // Returns q / n for a class that has lost `removed` from its size.
    double compute_scale(size_t label, double removed) const;

    size_t classes;  // This leaves out the extra class.
    double mean;
    std::vector<double> totals;
    std::vector<float> inverse_scales;  // n / q for each class at its full size.
    std::vector<float> size_terms;      // The log of each class's size over the mean, or 1 with `multilabel`.
};

// One known feature's terms. The arrays are valid only during the call that receives this.
struct FeatureTerms {
    size_t index;  // The feature's position among the records that were given.
    Float4 gates;
    float inverse_q_total;  // 1 / (Q + 1)
    float inverse_n_total;  // 1 / (R + 1)
    size_t entries;
    const u32* labels;    // Each entry's class.
    const float* logs;    // Each entry's two logarithms.
    const float* counts;  // Each entry's q and n.

    // Calls `visit(label, weight)` for each entry, with the part of its weight that the entry terms give.
    template <class Visit>
    [[gnu::always_inline]] void for_each_entry_weight(const float* coefficients, Visit visit) const {
        auto apply_gates = [&](const float* c) {
            return (c[0] + c[2] * gates[1]) + (c[4] * gates[2] + c[6] * gates[3]);
        };
        const float per_light_log = apply_gates(coefficients);
        const float per_heavy_log = apply_gates(coefficients + 1);
        const float per_q = apply_gates(coefficients + 8) * inverse_q_total;
        const float per_n = apply_gates(coefficients + 9) * inverse_n_total;
        for (size_t i = 0; i < entries; ++i) {
            const float from_logs = per_light_log * logs[2 * i] + per_heavy_log * logs[2 * i + 1];
            const float from_counts = per_q * counts[2 * i] + per_n * counts[2 * i + 1];
            visit(labels[i], from_logs + from_counts);
        }
    }

    // The rest of each class's weight is this times its size term.
    float size_coefficient(const float* coefficients) const {
        const float* c = coefficients + kEntryTerms;
        return (c[0] + c[1] * gates[1]) + (c[2] * gates[2] + c[3] * gates[3]);
    }
};

// What one text adds to a feature's two counts, for each unit of the text's weight.
struct FeatureAmounts {
    double presence = 0, occurrences = 0;
};

// Computes the terms of many features. Logarithms and divisions take most of the time, and vectorise only
// over long arrays. So the entries of a batch of features are first decoded into such arrays.
class AutoTerms {
  public:
    explicit AutoTerms(const ClassSizes& sizes);

    // Leaves one text out of the counts until the next call. `removed[label]` is its weight in each of the
    // table's classes, and `presence` is the sum of its features' presences.
    void leave_out(const double* removed, double presence);

    // Calls `visit` with the FeatureTerms of each record that is still known without the left-out text.
    // `get_amounts(i)` returns that text's FeatureAmounts for record i.
    template <class GetAmounts, class Visit>
    [[gnu::always_inline]] void for_each(std::span<const Record> records, GetAmounts get_amounts,
                                         Visit visit) {
        for (size_t next = 0; next < records.size();) {
            size_t features = 0, entries = 0;
            for (; next < records.size() && features < kBatchFeatures && entries < kBatchEntries; ++next) {
                const size_t end = decode(records[next], get_amounts(next), features, entries);
                if (end == kUnknown) continue;
                indices_[features] = next;
                ends_[features] = end;
                entries = end;
                ++features;
            }
            finish_batch(features, entries);
            size_t start = 0;
            for (size_t i = 0; i < features; ++i) {
                visit(FeatureTerms{
                    .index = indices_[i],
                    .gates = {1, purities_[i], log_gates_[2 * i], log_gates_[2 * i + 1]},
                    .inverse_q_total = q_totals_[i],
                    .inverse_n_total = n_totals_[i],
                    .entries = ends_[i] - start,
                    .labels = &labels_[start],
                    .logs = &logs_[2 * start],
                    .counts = &counts_[2 * start],
                });
                start = ends_[i];
            }
        }
    }

  private:
    static constexpr size_t kBatchFeatures = 128, kBatchEntries = 512;
    static constexpr size_t kUnknown = ~size_t{0};
    static constexpr double kLargestCount = 1e25;  // Counts are capped so that sums of floats stay finite.

    // Decodes a record as feature number `feature` of the batch, whose entries start at `end`. Returns their
    // new end, or kUnknown if no row but the left-out one holds the feature.
    [[gnu::always_inline]] size_t decode(Record record, FeatureAmounts amounts, size_t feature, size_t end) {
        const double* removed = removed_.data();
        const double* scales = scales_.data();
        const float* inverse_scales = sizes_.inverse_scales.data();
        u32* labels = labels_.data();
        float* counts = counts_.data();
        const size_t classes = sizes_.classes;
        double rows = 0, occurrences = 0, q_squares = 0;
        float q_total = 0, n_total = 0;
        Entry all_rows{};
        record.for_each([&](Entry entry) __attribute__((always_inline)) {
            if (entry.label == classes) [[unlikely]] {
                all_rows = entry;
                return;
            }
            const double remaining = std::max(entry.rows - removed[entry.label] * amounts.presence, 0.0);
            const double exact_q = std::min(remaining * scales[entry.label], kLargestCount);
            const auto q = static_cast<float>(exact_q);
            // Only the left-out text's class has a changed scale, so the true ratio of q to n would give its
            // label away. Deriving n from q at the full class size keeps the ratio the same for every text.
            const float n = q * inverse_scales[entry.label];
            labels[end] = entry.label;
            counts[2 * end] = q;
            counts[2 * end + 1] = n;
            ++end;
            rows += entry.rows;
            occurrences += entry.occurrences;
            q_squares += exact_q * exact_q;
            q_total += q;
            n_total += n;
        });
        if (multilabel_) {  // A row counts in several classes, so a sum over them would be too large.
            rows = all_rows.rows;
            occurrences = all_rows.occurrences;
        }
        rows -= removed_total_ * amounts.presence;
        if (!(rows > 0)) return kUnknown;
        occurrences = std::max(occurrences - removed_total_ * amounts.occurrences, rows);
        q_totals_[feature] = q_total + 1;
        n_totals_[feature] = (multilabel_ ? static_cast<float>(std::min(rows, kLargestCount)) : n_total) + 1;
        purities_[feature] = static_cast<float>(std::sqrt(q_squares));
        log_gates_[2 * feature] = 1 + (multilabel_ ? n_totals_[feature] - 1 : q_total) / 3;
        log_gates_[2 * feature + 1] = static_cast<float>((occurrences + 1) / (rows + 1));
        return end;
    }

    // Takes the logarithms and does the divisions, in place, for the whole batch.
    [[gnu::always_inline]] void finish_batch(size_t features, size_t entries) {
        float* __restrict logs = logs_.data();
        const float* __restrict counts = counts_.data();
        for (size_t i = 0; i < entries; ++i) {
            logs[2 * i] = 1 + counts[2 * i] * (1 / 0.03f);
            logs[2 * i + 1] = 1 + counts[2 * i] * (1 / 3.0f);
        }
        for (size_t i = 0; i < 2 * entries; ++i) logs[i] = fast_log(logs[i]);
        for (size_t i = 0; i < 2 * features; ++i) log_gates_[i] = fast_log(log_gates_[i]);
        for (size_t i = 0; i < features; ++i) {
            q_totals_[i] = 1 / q_totals_[i];
            n_totals_[i] = 1 / n_totals_[i];
            purities_[i] *= q_totals_[i];
        }
    }

    const ClassSizes& sizes_;
    bool multilabel_;

    // The left-out text's weight in each class, each class's q / n without it, and its weight as a row.
    Buffer<double> removed_, scales_;
    double removed_total_ = 0;

    // The batch's entries. There is room for a last feature to overrun kBatchEntries by all its classes.
    Buffer<u32> labels_;
    Buffer<float> counts_, logs_;

    // The batch's features. After finish_batch, the two totals hold their inverses.
    size_t indices_[kBatchFeatures], ends_[kBatchFeatures];
    float q_totals_[kBatchFeatures], n_totals_[kBatchFeatures], purities_[kBatchFeatures];
    float log_gates_[2 * kBatchFeatures];
};

}  // namespace tally
