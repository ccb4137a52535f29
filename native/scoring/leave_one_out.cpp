// Sums a left-out text's terms for tuning, and weighs them feature by feature for the audit.
#include "scoring/leave_one_out.hpp"

namespace tally {

namespace {

// These two spread gates and terms over eight lanes, so that their product is in the order of the terms.

// Turns (a, b, c, d) into (a, a, b, b, c, c, d, d).
[[gnu::always_inline]] inline Float8 repeat_each(Float4 gates) {
    return __builtin_shufflevector(gates, gates, 0, 0, 1, 1, 2, 2, 3, 3);
}

// Turns (a, b) into (a, b, a, b, a, b, a, b).
[[gnu::always_inline]] inline Float8 repeat_pair(const float* pair) {
    using U64x4 = u64 __attribute__((vector_size(32)));
    const u64 both = load<u64>(pair);
    const U64x4 copies = {both, both, both, both};
    return load<Float8>(&copies);
}

}  // namespace

LooTerms::LooTerms(std::array<const CountTable*, kFamilies> tables, FeatureConfig config, bool multilabel,
                   std::optional<double> min_quote_evidence)
    : tables_(tables), config_(config) {
    if (min_quote_evidence) quotes_.emplace(*tables[Pairs], multilabel, *min_quote_evidence);
    for (const CountTable* table : tables) {
        sizes_.emplace_back(*table, multilabel);
        auto_terms_.emplace_back(sizes_.back());
        if (sizes_.back().classes != classes())
            throw std::invalid_argument("the tables have different classes");
    }
}

// Calls `visit` with the FeatureTerms of each of the current text's features that other rows also hold.
template <class Visit>
void LooTerms::for_each_known(int family, const double* removed, Visit visit) {
    auto keys = features_.bag(family).keys();
    const auto quoted = quotes_ ? quotes_->extra(family) : std::span<const double>();
    double presence = 0;
    for (size_t i = 0; i < keys.size(); ++i) presence += features_.presence(family, i);
    for (const double extra : quoted) presence += extra;
    AutoTerms& auto_terms = auto_terms_[family];
    auto_terms.leave_out(removed, presence);
    tables_[family]->find(keys, records_);
    auto get_amounts = [&](size_t i) {
        const FeatureAmounts own{double(features_.presence(family, i)),
                                 double(features_.occurrences(family, i))};
        if (quoted.empty()) return own;
        return FeatureAmounts{own.presence + quoted[i], own.occurrences * (1 + quoted[i] / own.presence)};
    };
    run_vectorised([&] { auto_terms.for_each(records_, get_amounts, visit); });
}

size_t LooTerms::add_terms(std::string_view text, const double* removed, float* out, size_t stride,
                           double* known_and_total) {
    features_.read(text, config_);
    if (quotes_) quotes_->find(features_, {removed, tables_[Pairs]->classes()});
    const size_t words = features_.bag(Words).size();
    const float norm = 1 / std::sqrt(static_cast<float>(std::max<size_t>(words, 1)));
    double& known_mass = known_and_total[0];
    double& total_mass = known_and_total[1];
    known_mass = 0;
    total_mass = 0;
    for (size_t i = 0; i < words; ++i) total_mass += token_mass(features_.word(i));
    size_t work = 0;
    for (int family = 0; family < kFamilies; ++family) {
        // Entry terms are summed by class. The class-size terms need only the sum of the gates.
        sums_.zero(classes() * kEntryTerms);
        Float4 gate_sums{};
        for_each_known(family, removed, [&, sums = sums_.data()](const FeatureTerms& terms) {
            if (family == Words) known_mass += token_mass(features_.word(terms.index));
            const Float4 gates =
                terms.gates * (norm * static_cast<float>(features_.presence(family, terms.index)));
            const float inverse_totals[] = {terms.inverse_q_total, terms.inverse_n_total};
            const Float8 per_log = repeat_each(gates);
            const Float8 per_count = per_log * repeat_pair(inverse_totals);
            gate_sums += gates;
            for (size_t entry = 0; entry < terms.entries; ++entry) {
                float* to = sums + terms.labels[entry] * kEntryTerms;
                store(to, load<Float8>(to) + per_log * repeat_pair(terms.logs + 2 * entry));
                store(to + 8, load<Float8>(to + 8) + per_count * repeat_pair(terms.counts + 2 * entry));
            }
            work += terms.entries + 8;  // Finding a feature costs about as much as eight entries.
        });
        run_vectorised(
            [&, sums = sums_.data(), size_terms = sizes_[family].size_terms.data(), classes = classes()] {
                for (size_t label = 0; label < classes; ++label) {
                    const float* from = sums + label * kEntryTerms;
                    float* to = out + label * stride + family * kTerms;
                    for (size_t i = 0; i < kEntryTerms; i += 8)
                        store(to + i, load<Float8>(to + i) + load<Float8>(from + i));
                    store(to + kEntryTerms, load<Float4>(to + kEntryTerms) + gate_sums * size_terms[label]);
                }
            });
    }
    return work;
}

void LooTerms::append_margins(std::string_view text, const double* removed, const double* coefficients,
                              size_t favoured, size_t against,
                              std::array<Buffer<double>, kFamilies>& margins) {
    features_.read(text, config_);
    const size_t words = features_.bag(Words).size();
    const double norm = 1 / std::sqrt(static_cast<double>(std::max<size_t>(words, 1)));
    for (int family = 0; family < kFamilies; ++family) {
        float family_coefficients[kTerms];
        std::copy_n(coefficients + family * kTerms, kTerms, family_coefficients);
        auto weigh = [&](const FeatureTerms& terms, size_t label) {
            if (label >= classes()) return 0.0;
            double weight = terms.size_coefficient(family_coefficients) * sizes_[family].size_terms[label];
            terms.for_each_entry_weight(family_coefficients, [&](u32 entry_label, float entry_weight) {
                weight += entry_label == label ? entry_weight : 0;
            });
            return weight;
        };
        const size_t count = features_.bag(family).size();
        double* out = margins[family].extend(count);
        std::fill_n(out, count, 0.0);
        for_each_known(family, removed, [&](const FeatureTerms& terms) {
            out[terms.index] = (weigh(terms, favoured) - weigh(terms, against)) * norm;
        });
    }
}

}  // namespace tally
