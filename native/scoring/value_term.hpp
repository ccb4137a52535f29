// The term that `auto` gives to a single value. kinds/tokens/value_term.py has the formula.
#pragma once

#include <cmath>

#include "util/buffer.hpp"

namespace tally {

// Returns the term by value and class, from `counts` by value and class and from each class's `rows`. With
// `multilabel`, the last class of those two holds all the rows, and a term is its label's less the rest's.
inline Buffer<double> compute_value_terms(std::span<const double> counts, std::span<const double> rows,
                                          bool multilabel, double prior_rows) {
    const size_t classes = rows.size() - multilabel;
    double all_rows = 0;
    for (double own : multilabel ? rows.last(1) : rows) all_rows += own;
    // Returns n_cv / π_c + prior_rows. The term is its logarithm, less that of n_v + prior_rows.
    auto smooth = [=](double found, double class_rows) {
        return found / std::max(class_rows / all_rows, 1e-200) + prior_rows;
    };
    Buffer<double> terms(counts.size() / rows.size() * classes);
    double* out = terms.data();
    for (size_t start = 0; start < counts.size(); start += rows.size(), out += classes) {
        const std::span<const double> found = counts.subspan(start, rows.size());
        if (multilabel) {
            for (size_t label = 0; label < classes; ++label) {
                const double with = std::max(found[label], 0.0);
                const double without = std::max(found.back() - found[label], 0.0);
                out[label] = std::log(smooth(with, rows[label]) / smooth(without, all_rows - rows[label]));
            }
            continue;
        }
        double total = prior_rows;
        for (double own : found) total += std::max(own, 0.0);
        const double if_absent = std::log(prior_rows / total);  // With many classes, most have this term.
        for (size_t label = 0; label < classes; ++label)
            out[label] = found[label] > 0 ? std::log(smooth(found[label], rows[label]) / total) : if_absent;
    }
    return terms;
}

}  // namespace tally
