#include "scoring/auto_terms.hpp"

#include <numeric>

namespace tally {

ClassSizes::ClassSizes(const Table& table, bool multilabel) : classes(table.classes() - multilabel), totals(table.rows()) {
    if (table.classes() <= size_t{multilabel}) throw std::invalid_argument("the table has no classes");
    mean = std::accumulate(totals.begin(), totals.end() - multilabel, 0.0) / static_cast<double>(classes);
    for (size_t label = 0; label < classes; ++label) {
        unscales.push_back(mean > 0 ? static_cast<float>(1 / scale(label, 0)) : 0);
        factors.push_back(multilabel ? 1 : logarithm(static_cast<float>((totals[label] + 1) / (mean + 1))));
    }
}

double ClassSizes::scale(size_t label, double without) const {
    return mean > 0 ? mean / (std::max(totals[label] - without, 0.0) + 0.1 * mean) : 0;
}

Evidence::Evidence(const ClassSizes& sizes)
    : sizes_(sizes), multilabel_(sizes.totals.size() > sizes.classes), scales_(sizes.classes), labels_(kCells + sizes.classes),
      counts_(2 * labels_.size()), logs_(counts_.size()) {
    own_.zero(sizes.classes);
    for (size_t label = 0; label < sizes.classes; ++label) scales_[label] = sizes.scale(label, 0);
}

void Evidence::leave_out(const double* own, double size) {
    own_total_ = 0;
    for (size_t label = 0; label < sizes_.classes; ++label) {
        if (own[label] != 0 || own_[label] != 0) scales_[label] = sizes_.scale(label, own[label] * size);
        own_total_ += own_[label] = own[label];
    }
    if (multilabel_) own_total_ = own[sizes_.classes];
}

}  // namespace tally
