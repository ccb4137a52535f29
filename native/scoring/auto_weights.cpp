// Multiplies each feature's terms by the coefficients to give its weights.
#include "scoring/auto_weights.hpp"

namespace tally {

AutoWeights::AutoWeights(CountTable table, bool multilabel, std::span<const double> coefficients)
    : table_(std::move(table)),
      sizes_(table_, multilabel),
      coefficients_(coefficients.begin(), coefficients.end()) {
    if (coefficients.size() != kTerms) throw std::invalid_argument("each term needs a coefficient");
}

WeightLookup AutoWeights::look_up(std::span<const u64> keys) const {
    const size_t classes = sizes_.classes;
    Buffer<Record> records;
    table_.find(keys, records);
    WeightLookup lookup;
    lookup.known.zero(keys.size());
    auto values = std::make_shared<Buffer<double>>();
    values->reserve(classes * static_cast<size_t>(std::ranges::count_if(records, &Record::operator bool)));
    AutoTerms auto_terms(sizes_);
    run_vectorised([&, coefficients = coefficients_.data(), size_terms = sizes_.size_terms.data()] {
        auto nothing_left_out = [](size_t) { return FeatureAmounts{}; };
        auto_terms.for_each(records, nothing_left_out, [&](const FeatureTerms& terms) {
            lookup.known[terms.index] = true;
            double* row = values->extend(classes);
            const double size_coefficient = terms.size_coefficient(coefficients);
            for (size_t label = 0; label < classes; ++label)
                row[label] = size_coefficient * size_terms[label];
            terms.for_each_entry_weight(coefficients, [=](u32 label, float weight) { row[label] += weight; });
        });
    });
    lookup.values = *values;
    lookup.owner = values;
    return lookup;
}

}  // namespace tally
