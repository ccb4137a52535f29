#include "scoring/leave_one_out.hpp"

namespace tally {

Blend::Blend(Table table, bool multilabel, std::span<const double> coefficients)
    : table_(std::move(table)), sizes_(table_, multilabel), coefficients_(coefficients.begin(), coefficients.end()) {
    if (coefficients.size() != kTerms) throw std::invalid_argument("each term needs a coefficient");
}

Weights Blend::weights(std::span<const u64> keys) const {
    const size_t m = classes();
    Buffer<Record> records;
    table_.find(keys, records);
    Weights made;
    made.known.zero(keys.size());
    auto values = std::make_shared<Buffer<double>>();
    values->reserve(m * static_cast<size_t>(std::ranges::count_if(records, &Record::operator bool)));
    Evidence evidence(sizes_);
    vectorised([&, coefficients = coefficients_.data(), factors = sizes_.factors.data()] {
        evidence.each(records, [](size_t) { return std::pair(0.0, 0.0); }, [&](const Evidence::Terms& terms) {
            made.known[terms.index] = true;
            double* row = values->extend(m);
            const double by_factor = terms.by_factor(coefficients);
            for (size_t label = 0; label < m; ++label) row[label] = by_factor * factors[label];
            terms.each_weight(coefficients, [=](u32 label, float weight) { row[label] += weight; });
        });
    });
    made.values = *values;
    made.owner = values;
    return made;
}

HeldOut::HeldOut(std::array<const Table*, kFamilies> tables, Reading reading, bool multilabel) : tables_(tables), reading_(reading) {
    for (const Table* table : tables) {
        evidence_.emplace_back(sizes_.emplace_back(*table, multilabel));
        if (sizes_.back().classes != classes()) throw std::invalid_argument("the tables have different classes");
    }
}

// Calls `visit` with the terms of each of the text's features that other rows hold.
template <class Visit>
void HeldOut::each_known(int family, const double* own, Visit visit) {
    auto keys = features_.bag(family).keys();
    double size = 0;
    for (size_t i = 0; i < keys.size(); ++i) size += features_.presence(family, i);
    Evidence& evidence = evidence_[family];
    evidence.leave_out(own, size);
    tables_[family]->find(keys, records_);
    auto held = [&](size_t i) { return std::pair<double, double>(features_.presence(family, i), features_.occurrences(family, i)); };
    vectorised([&] { evidence.each(records_, held, visit); });
}

size_t HeldOut::terms(std::string_view text, const double* own, float* out, size_t stride, double* measures) {
    features_.read(text, reading_);
    const size_t words = features_.bag(Words).size();
    const float norm = 1 / std::sqrt(static_cast<float>(std::max<size_t>(words, 1)));
    measures[0] = measures[1] = 0;
    for (size_t i = 0; i < words; ++i) measures[1] += substance(features_.word(i));
    size_t visited = 0;
    for (int family = 0; family < kFamilies; ++family) {
        sums_.zero(classes() * kCellTerms);
        Float4 gated{};
        each_known(family, own, [&, sums = sums_.data()](const Evidence::Terms& terms) {
            if (family == Words) measures[0] += substance(features_.word(terms.index));
            const Float4 gates = terms.gates * (norm * static_cast<float>(features_.presence(family, terms.index)));
            const float shares[] = {terms.share, terms.raw_share};
            const Float8 for_logs = doubled(gates), for_counts = for_logs * alternating(shares);
            gated += gates;
            for (size_t cell = 0; cell < terms.size; ++cell) {
                float* to = sums + terms.labels[cell] * kCellTerms;
                store(to, load<Float8>(to) + for_logs * alternating(terms.logs + 2 * cell));
                store(to + 8, load<Float8>(to + 8) + for_counts * alternating(terms.counts + 2 * cell));
            }
            visited += terms.size + 8;  // Finding a feature costs about as much as eight cells.
        });
        vectorised([&, sums = sums_.data(), factors = sizes_[family].factors.data(), m = classes()] {
            for (size_t label = 0; label < m; ++label) {
                float* to = out + label * stride + family * kTerms;
                for (size_t i = 0; i < kCellTerms; i += 8) store(to + i, load<Float8>(to + i) + load<Float8>(sums + label * kCellTerms + i));
                store(to + kCellTerms, load<Float4>(to + kCellTerms) + gated * factors[label]);
            }
        });
    }
    return visited;
}

void HeldOut::append_margins(std::string_view text, const double* own, const double* coefficients, size_t favoured,
                             size_t against, std::array<Buffer<double>, kFamilies>& margins) {
    features_.read(text, reading_);
    const double norm = 1 / std::sqrt(static_cast<double>(std::max<size_t>(features_.bag(Words).size(), 1)));
    for (int family = 0; family < kFamilies; ++family) {
        const std::vector<float> ours(coefficients + family * kTerms, coefficients + (family + 1) * kTerms);
        const size_t count = features_.bag(family).size();
        double* out = margins[family].extend(count);
        std::fill_n(out, count, 0.0);
        each_known(family, own, [&](const Evidence::Terms& terms) {
            auto weight = [&](size_t label) {
                if (label >= classes()) return 0.0;
                double sum = terms.by_factor(ours.data()) * sizes_[family].factors[label];
                terms.each_weight(ours.data(), [&](u32 holder, float own_part) { sum += holder == label ? own_part : 0; });
                return sum;
            };
            out[terms.index] = (weight(favoured) - weight(against)) * norm;
        });
    }
}

}  // namespace tally
