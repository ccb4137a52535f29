// The part of the `auto` rule's terms that depends on the sizes of the classes.
#include "scoring/auto_terms.hpp"

#include <numeric>

namespace tally {

ClassSizes::ClassSizes(const CountTable& table, bool multilabel)
    : classes(table.classes() - multilabel), totals(table.rows()) {
    if (table.classes() <= size_t{multilabel}) throw std::invalid_argument("the table has no classes");
    mean = std::accumulate(totals.begin(), totals.end() - multilabel, 0.0) / static_cast<double>(classes);
    inverse_scales.reserve(classes);
    size_terms.reserve(classes);
    for (size_t label = 0; label < classes; ++label) {
        scales.push_back(compute_scale(label, 0));
        inverse_scales.push_back(mean > 0 ? static_cast<float>(1 / scales.back()) : 0);
        size_terms.push_back(multilabel ? 1 : fast_log(static_cast<float>((totals[label] + 1) / (mean + 1))));
    }
}

double ClassSizes::compute_scale(size_t label, double removed) const {
    return mean > 0 ? mean / (std::max(totals[label] - removed, 0.0) + 0.1 * mean) : 0;
}

AutoTerms::AutoTerms(const ClassSizes& sizes)
    : sizes_(sizes),
      labels_(kBatchEntries + sizes.classes),
      counts_(2 * labels_.size()),
      logs_(counts_.size()) {}

}  // namespace tally
