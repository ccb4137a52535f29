// Multiplies each feature's terms by the coefficients to give its weights.
#include "scoring/auto_weights.hpp"

namespace tally {

namespace {

// Most features are rare. Making a rare feature's row again takes less time than finding room for it.
bool is_worth_caching(const FeatureTerms& terms) {
    constexpr float kFewestRows = 3;
    return terms.inverse_n_total < 1 / (kFewestRows + 0.5f);
}

}  // namespace

AutoWeights::AutoWeights(std::array<const CountTable*, kFamilies> tables, bool multilabel,
                         std::span<const double> coefficients)
    : multilabel_(multilabel), coefficients_(coefficients.begin(), coefficients.end()) {
    if (coefficients.size() != kFamilies * kTerms)
        throw std::invalid_argument("each term needs a coefficient");
    if (!tables[Words]) throw std::invalid_argument("the words need a table");
    for (int family = 0; family < kFamilies; ++family) {
        const CountTable* table = tables[family];
        if (!table) continue;
        if (table->classes() != tables[Words]->classes())
            throw std::invalid_argument("the tables have different classes");
        families_[family] = FamilyCounts{*table, ClassSizes(*table, multilabel)};
    }
    layout_ = {families_[Words]->sizes.classes, kFamilies};
}

void AutoWeights::make_rows(Family family, std::span<const u64> keys, NewRows& made) const {
    if (!families_[family]) return;
    Buffer<Record> records;
    families_[family]->table.find(keys, records);
    AutoTerms auto_terms(families_[family]->sizes);
    run_vectorised([&, coefficients = &coefficients_[family * kTerms], slope = layout_.own_column(family)] {
        auto_terms.for_each(records, [&](const FeatureTerms& terms) {
            made.ids[terms.index] = made.list.append_cells(terms.entries + 1, [&](auto set) {
                terms.for_each_entry_weight(coefficients, set);
                set(slope, terms.size_coefficient(coefficients));
            });
            if (is_worth_caching(terms)) made.worth_caching.push(static_cast<u32>(terms.index));
        });
    });
}

void AutoWeights::finish(double* sum) const {
    run_vectorised([&, classes = layout_.classes] {
        for (int family = 0; family < kFamilies; ++family) {
            const double slope = std::exchange(sum[layout_.own_column(family)], 0);
            if (slope == 0) continue;
            const float* size_terms = families_[family]->sizes.size_terms.data();
            for (size_t label = 0; label < classes; ++label) sum[label] += slope * size_terms[label];
        }
        if (!multilabel_) subtract_mean({sum, classes});
    });
}

}  // namespace tally
