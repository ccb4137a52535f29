// The terms that `auto` blends, from one family's counts. docs/auto.md gives the formulas.
//
// A saved recipe weighs exactly these terms, so they never change.
#pragma once

#include <vector>

#include "text/features.hpp"
#include "counts/table.hpp"

namespace tally {

// A feature has four gates, and four terms for each class that holds it. Each term enters once for each
// gate: at 2 × gate + term for the two logarithms, and 8 on from there for the two shares. The last four
// terms are the gates times `ClassSizes::factors`, which every class has.
constexpr size_t kGates = 4, kCellTerms = 4 * kGates, kTerms = kCellTerms + kGates;

// What the terms need to know of the classes. With `multilabel`, the table's last class is all rows.
struct ClassSizes {
    ClassSizes(const Table& table, bool multilabel);

    // What makes a class's counts those of a class of the mean size, once it has lost `without`.
    double scale(size_t label, double without) const;

    size_t classes;
    double mean;
    std::vector<double> totals;
    std::vector<float> unscales;  // 1 / scale(label, 0)
    std::vector<float> factors;   // The log of a class's size over the mean; 1 where labels do not compete.
};

// The terms of many features, a stretch at a time, laid out for vector code.
class Evidence {
  public:
    // One known feature's terms.
    struct Terms {
        size_t index;  // Among the records.
        Float4 gates;
        float share, raw_share;  // 1 / (Q + 1) and 1 / (R + 1).
        size_t size;             // How many classes hold it. The arrays have two floats for each.
        const u32* labels;
        const float *logs, *counts;

        // Calls `visit(label, weight)` for each class that holds it, with its terms weighted by `coefficients`.
        template <class Visit>
        [[gnu::always_inline]] void each_weight(const float* coefficients, Visit visit) const {
            auto gated = [&](const float* c) { return (c[0] + c[2] * gates[1]) + (c[4] * gates[2] + c[6] * gates[3]); };
            const float light = gated(coefficients), heavy = gated(coefficients + 1);
            const float scaled = gated(coefficients + 8) * share, raw = gated(coefficients + 9) * raw_share;
            for (size_t i = 0; i < size; ++i)
                visit(labels[i], (light * logs[2 * i] + heavy * logs[2 * i + 1]) + (scaled * counts[2 * i] + raw * counts[2 * i + 1]));
        }
        // What multiplies a class's factor.
        float by_factor(const float* coefficients) const;
    };

    explicit Evidence(const ClassSizes& sizes);

    // Takes a text out of all later counts. It has the weight `own[slot]` in each slot of the table, and
    // `size` features.
    void leave_out(const double* own, double size);

    // Calls `visit` with the Terms of each known feature. `held(i)` gives the presences and occurrences
    // of feature i in the text that is left out.
    template <class Held, class Visit>
    [[gnu::always_inline]] void each(std::span<const Record> records, Held held, Visit visit) {
        for (size_t next = 0; next < records.size();) {
            size_t features = 0, cells = 0;
            for (; next < records.size() && features < kFeatures && cells < kCells; ++next) {
                auto [presences, occurrences] = held(next);
                size_t end = read(records[next], presences, occurrences, features, cells);
                if (end == kUnknown) continue;
                indices_[features] = next;
                ends_[features++] = cells = end;
            }
            finish(features, cells);
            for (size_t i = 0, start = 0; i < features; start = ends_[i++])
                visit(Terms{indices_[i], {1, purities_[i], gate_logs_[2 * i], gate_logs_[2 * i + 1]}, shares_[i], raw_shares_[i],
                            ends_[i] - start, &labels_[start], &logs_[2 * start], &counts_[2 * start]});
        }
    }

  private:
    static constexpr size_t kFeatures = 128, kCells = 512, kUnknown = ~size_t{0};

    // Appends a feature's cells, and returns their new end.
    [[gnu::always_inline]] size_t read(Record record, double presences, double occurrences, size_t feature, size_t cell) {
        const double *own = own_.data(), *scales = scales_.data();
        const float* unscales = sizes_.unscales.data();
        u32* labels = labels_.data();
        float* counts = counts_.data();
        const size_t classes = sizes_.classes;
        double rows = 0, all = 0, squares = 0;
        float total = 0, raw = 0;
        Cell overall{};
        record.each([&](Cell counted) __attribute__((always_inline)) {
            if (counted.label == classes) [[unlikely]] return void(overall = counted);
            double q = std::min(std::max(counted.rows - own[counted.label] * presences, 0.0) * scales[counted.label], 1e25);
            // Unscaling q, and not reading the count itself, keeps the two in one ratio for every row.
            // Otherwise the ratio would show which class the row had been taken from.
            float scaled = static_cast<float>(q), unscaled = scaled * unscales[counted.label];
            labels[cell] = counted.label;
            counts[2 * cell] = scaled;
            counts[2 * cell++ + 1] = unscaled;
            rows += counted.rows, all += counted.occurrences, squares += q * q, total += scaled, raw += unscaled;
        });
        if (multilabel_) rows = overall.rows, all = overall.occurrences;
        rows -= own_total_ * presences;
        if (!(rows > 0)) return kUnknown;
        shares_[feature] = total + 1;
        raw_shares_[feature] = (multilabel_ ? static_cast<float>(std::min(rows, 1e25)) : raw) + 1;
        purities_[feature] = static_cast<float>(std::sqrt(squares));
        gate_logs_[2 * feature] = 1 + (multilabel_ ? raw_shares_[feature] - 1 : total) / 3;
        gate_logs_[2 * feature + 1] = static_cast<float>((std::max(all - own_total_ * occurrences, rows) + 1) / (rows + 1));
        return cell;
    }

    [[gnu::always_inline]] void finish(size_t features, size_t cells) {
        float* __restrict logs = logs_.data();
        const float* __restrict counts = counts_.data();
        for (size_t i = 0; i < cells; ++i) {
            logs[2 * i] = 1 + counts[2 * i] * (1 / 0.03f);
            logs[2 * i + 1] = 1 + counts[2 * i] * (1 / 3.0f);
        }
        for (size_t i = 0; i < 2 * cells; ++i) logs[i] = logarithm(logs[i]);
        for (size_t i = 0; i < 2 * features; ++i) gate_logs_[i] = logarithm(gate_logs_[i]);
        for (size_t i = 0; i < features; ++i) {
            shares_[i] = 1 / shares_[i];
            raw_shares_[i] = 1 / raw_shares_[i];
            purities_[i] *= shares_[i];
        }
    }

    const ClassSizes& sizes_;
    bool multilabel_;
    Buffer<double> own_, scales_;
    double own_total_ = 0;
    Buffer<u32> labels_;
    Buffer<float> counts_, logs_;
    size_t indices_[kFeatures], ends_[kFeatures];
    float shares_[kFeatures], raw_shares_[kFeatures], purities_[kFeatures], gate_logs_[2 * kFeatures];
};

[[gnu::always_inline]] inline Float8 doubled(Float4 gates) { return __builtin_shufflevector(gates, gates, 0, 0, 1, 1, 2, 2, 3, 3); }

[[gnu::always_inline]] inline Float8 alternating(const float* pair) {
    const u64 both = load<u64>(pair), copies __attribute__((vector_size(32))) = {both, both, both, both};
    return load<Float8>(&copies);
}

inline float Evidence::Terms::by_factor(const float* coefficients) const {
    const float* c = coefficients + kCellTerms;
    return (c[0] + c[1] * gates[1]) + (c[2] * gates[2] + c[3] * gates[3]);
}

}  // namespace tally
