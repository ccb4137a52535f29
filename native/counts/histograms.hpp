// CountHistograms, from which the bias of the rule `bernoulli` is worked out without a pass over the
// features.
#pragma once

#include <mutex>

#include "counts/table.hpp"

namespace tally {

// For each class of a table, how many of its features are in each number of rows.
//
// The bias has a term for every feature, and all of a class's terms change when it learns a row. But features
// with equal counts have equal terms. The histograms hold only whole numbers of features, so they are the
// same whether they were updated row by row or made at once, and the bias cannot drift.
class CountHistograms {
  public:
    // With `multilabel`, the table's last class holds all the rows.
    CountHistograms(const CountTable& table, bool multilabel);

    // Returns the histograms of `after`, which is this one's table with `change` added or subtracted. They
    // share those of the classes that did not change.
    CountHistograms update(const CountTable& after, const CountTable& change) const;

    // Returns Σ log (1 − p) over all the features for each class, given the rows of the table's classes. With
    // several labels a row, the same sum for the rows that lack the label is subtracted.
    std::vector<double> sum_log1m_p(std::span<const double> rows, double alpha) const;

  private:
    struct Bin {
        double count;
        i64 features;
    };
    struct Histogram {
        std::vector<Bin> bins;  // In the order of their counts.

        // Returns what the bins add to the sum that the class would have with no features.
        double sum_changes(double rows, double alpha) const;

      private:
        // The last result is kept, since a class that has not changed is asked the same again.
        mutable std::mutex mutex_;
        mutable double last_rows_ = -1, last_alpha_ = 0, last_sum_ = 0;
    };
    class Changes;

    void apply(const Changes& changes);

    CountTable table_;
    bool multilabel_;
    // There is one for each of the table's classes. With several labels a row, one more for each label
    // follows. That is of the rows that lack the label, held as its difference from the histogram of all the
    // rows.
    std::vector<std::shared_ptr<const Histogram>> histograms_;
};

}  // namespace tally
