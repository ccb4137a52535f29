// Counts a batch of labelled texts into tables.
#pragma once

#include "counts/table.hpp"
#include "text/features.hpp"

namespace tally {

// Row `rows[i]` is assigned to class `labels[i]`, with the weight `weights[rows[i]]`. A row with several
// labels has several assignments.
struct LabelAssignments {
    std::span<const i64> rows, labels;
    std::span<const double> weights;
    size_t classes;

    // Throws std::invalid_argument unless the indices and weights are valid for a batch of `size` rows.
    void check(size_t size) const;
};

// Returns the table of words and, if the config has pairs, the table of pairs.
std::vector<CountTable> count(StringSpan texts, const LabelAssignments& assignments,
                              const FeatureConfig& config);

}  // namespace tally
