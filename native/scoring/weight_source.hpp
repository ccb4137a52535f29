// WeightSource, which makes the rows of weights that a Scorer sums.
#pragma once

#include "scoring/rows.hpp"
#include "text/features.hpp"

namespace tally {

// What the columns of a row stand for. The classes come first, then two token masses, then any columns that
// the source has for its own use, and then padding.
struct RowLayout {
    size_t classes;
    size_t own_columns = 0;

    // A word has its token mass here if it is known, and in the next column in any case. So summing the rows
    // of a text also gives how much of it is known.
    size_t known_mass() const { return classes; }
    size_t total_mass() const { return classes + 1; }
    size_t own_column(size_t index) const { return classes + 2 + index; }
    size_t stride() const { return (own_column(own_columns) + 3) / 4 * 4; }
};

// The rows that have just been made for some features.
struct NewRows {
    explicit NewRows(RowLayout layout) : list(layout.stride()) {}

    // Starts again, with so many features, all unknown.
    void reset(size_t features) {
        list.clear();
        ids.zero(features);
        worth_caching.clear();
    }

    RowList list;
    Buffer<RowId> ids;  // Each feature's row, or kNoRow if the model does not know it.
    Buffer<u32>
        worth_caching;  // The indices of the features that are likely to repay their place in a cache.
};

// Threads may share a source.
class WeightSource {
  public:
    virtual ~WeightSource() = default;

    virtual RowLayout layout() const = 0;
    // Fills `made`, which has been reset for these features.
    virtual void make_rows(Family family, std::span<const u64> keys, NewRows& made) const = 0;
    // Works the source's own columns of a sum of rows into its scores for the classes.
    virtual void finish(double* /* sum */) const {}

    // Sets `out` to what one row adds to the scores.
    void expand(const RowList& list, RowId row, double* out) const {
        std::fill_n(out, layout().stride(), 0.0);
        list.add_to({&row, 1}, out);
        finish(out);
    }
};

// Where classes compete, only the differences between their weights matter.
[[gnu::always_inline]] inline void subtract_mean(std::span<double> weights) {
    Double4 even{}, odd{};
    size_t i = 0;
    for (; i + 8 <= weights.size(); i += 8) {
        even += load<Double4>(&weights[i]);
        odd += load<Double4>(&weights[i + 4]);
    }
    even += odd;
    double sum = (even[0] + even[1]) + (even[2] + even[3]);
    for (; i < weights.size(); ++i) sum += weights[i];
    const double mean = sum / static_cast<double>(weights.size());
    for (double& weight : weights) weight -= mean;
}

}  // namespace tally
