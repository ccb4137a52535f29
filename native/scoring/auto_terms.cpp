// The part of the `auto` rule's terms that depends on the sizes of the classes.
#include "scoring/auto_terms.hpp"

#include <numeric>

namespace tally {

ClassSizes::ClassSizes(const CountTable& table, bool multilabel)
    : classes(table.classes() - multilabel), totals(table.rows()) {
    if (table.classes() <= size_t{multilabel}) throw std::invalid_argument("the table has no classes");
    mean = std::accumulate(totals.begin(), totals.end() - multilabel, 0.0) / static_cast<double>(classes);
    for (size_t label = 0; label < classes; ++label) {
        inverse_scales.push_back(mean > 0 ? static_cast<float>(1 / compute_scale(label, 0)) : 0);
        size_terms.push_back(multilabel ? 1 : fast_log(static_cast<float>((totals[label] + 1) / (mean + 1))));
    }
}

double ClassSizes::compute_scale(size_t label, double removed) const {
    return mean > 0 ? mean / (std::max(totals[label] - removed, 0.0) + 0.1 * mean) : 0;
}

AutoTerms::AutoTerms(const ClassSizes& sizes)
    : sizes_(sizes),
      multilabel_(sizes.totals.size() > sizes.classes),
      scales_(sizes.classes),
      labels_(kBatchEntries + sizes.classes),
      counts_(2 * labels_.size()),
      logs_(counts_.size()) {
    removed_.zero(sizes.classes);
    for (size_t label = 0; label < sizes.classes; ++label) scales_[label] = sizes.compute_scale(label, 0);
}

void AutoTerms::leave_out(const double* removed, double presence) {
    removed_total_ = 0;
    for (size_t label = 0; label < sizes_.classes; ++label) {
        // A scale changes only for the classes of this text and of the one before.
        if (removed[label] != 0 || removed_[label] != 0)
            scales_[label] = sizes_.compute_scale(label, removed[label] * presence);
        removed_[label] = removed[label];
        removed_total_ += removed[label];
    }
    if (multilabel_) removed_total_ = removed[sizes_.classes];
}

}  // namespace tally
