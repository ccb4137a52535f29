#include "evidence.hpp"

#include <numeric>

namespace tally {

namespace {

// The scale that makes a class's counts those of a class of the mean size.
double scale(double total, double mean) { return mean > 0 ? mean / (std::max(total, 0.0) + 0.1 * mean) : 0; }

// The terms of one feature at a time.
struct Evidence {
    explicit Evidence(size_t classes) : labels(classes + 1), scaled(classes + 1), terms(classes), classes(classes) {}

    // `rows(cell)` gives the count to use. Returns false if no class has any.
    template <class Rows>
    [[gnu::always_inline]] bool weigh(Record record, const double* scales, Rows rows) {
        size_t count = 0;
        double total = 0, squares = 0;
        record.each([&, labels = labels.data(), scaled = scaled.data()](Cell cell) __attribute__((always_inline)) {
            if (cell.label >= classes) return;
            double q = std::max(rows(cell), 0.0) * scales[cell.label];
            labels[count] = cell.label;
            scaled[count++] = q;
            total += q;
            squares += q * q;
        });
        size = count;
        if (!(total > 0)) return false;
        const double share = 1 / (total + 1);
        constexpr Float4 kSmoothing = {1 / 0.03f, 1 / 3.0f, 0, 1 / 0.3f}, kSigns = {1, 1, -1, 1};
        for (size_t i = 0; i < count; ++i) {
            Float4 x = 1.0f + static_cast<float>(scaled[i]) * kSmoothing;
            x[2] = static_cast<float>((total - scaled[i] + 1) * share);
            terms[i] = log4(x) * kSigns;
        }
        auto purity = static_cast<float>(std::sqrt(squares) * share);
        gates = {1, purity, static_cast<float>(share)};
        return true;
    }

    // The sum of the gated terms, weighted by kTerms coefficients.
    [[gnu::always_inline]] double blend(Float4 four, const double* coefficients) const {
        double sums[4] = {};
        for (size_t gate = 0; gate < kGates; ++gate)
            for (size_t i = 0; i < 4; ++i) sums[i] += coefficients[4 * gate + i] * gates[gate];
        return (sums[0] * four[0] + sums[1] * four[1]) + (sums[2] * four[2] + sums[3] * four[3]);
    }

    // What multiplies the log of a class's size.
    double by_size(const double* coefficients) const {
        double sum = 0;
        for (size_t gate = 0; gate < kGates; ++gate) sum += coefficients[kCellTerms + gate] * gates[gate];
        return sum;
    }

    size_t size = 0;
    Buffer<u32> labels;
    Buffer<double> scaled;
    Buffer<Float4> terms;
    std::array<float, kGates> gates{};
    size_t classes;
};

}  // namespace

Sizes::Sizes(const Table& table, bool multilabel) : classes(table.classes() - multilabel) {
    if (table.classes() <= multilabel) throw std::invalid_argument("the table has no classes");
    const auto& totals = table.rows();
    mean = std::accumulate(totals.begin(), totals.end() - multilabel, 0.0) / static_cast<double>(classes);
    for (size_t label = 0; label < classes; ++label) logs.push_back(std::log((totals[label] + 1) / (mean + 1)));
}

Blend::Blend(Table table, bool multilabel, std::span<const double> coefficients)
    : table_(std::move(table)), sizes_(table_, multilabel), coefficients_(coefficients.begin(), coefficients.end()) {
    if (coefficients.size() != kTerms) throw std::invalid_argument("each term needs a coefficient");
    for (size_t label = 0; label < classes(); ++label) scales_.push_back(scale(table_.rows()[label], sizes_.mean));
}

Weights Blend::weights(std::span<const u64> keys) const {
    const size_t m = classes();
    Buffer<Record> records;
    table_.find(keys, records);
    Weights made;
    made.known.zero(keys.size());
    made.values.reserve(keys.size() * m);
    Evidence evidence(m);
    vectorised([&] {
        for (size_t i = 0; i < keys.size(); ++i) {
            if (!evidence.weigh(records[i], scales_.data(), [](Cell cell) { return cell.rows; })) continue;
            made.known[i] = true;
            double* row = made.values.extend(m);
            const double by_size = evidence.by_size(coefficients_.data());
            for (size_t label = 0; label < m; ++label) row[label] = by_size * sizes_.logs[label];
            for (size_t cell = 0; cell < evidence.size; ++cell)
                row[evidence.labels[cell]] += evidence.blend(evidence.terms[cell], coefficients_.data());
        }
    });
    return made;
}

HeldOut::HeldOut(std::array<const Table*, kFamilies> tables, Reading reading, bool multilabel)
    : tables_(tables), sizes_{{{*tables[0], multilabel}, {*tables[1], multilabel}, {*tables[2], multilabel}}},
      reading_(reading), scales_(classes()) {
    for (const Sizes& sizes : sizes_)
        if (sizes.classes != classes()) throw std::invalid_argument("the tables have different classes");
}

// Calls `visit(index in the bag, evidence)` for each feature that other rows hold.
template <class Visit>
void HeldOut::each_known(int family, const double* own, Visit visit) {
    const Table& table = *tables_[family];
    auto keys = features_.bag(family).keys();
    double added = 0, mean = sizes_[family].mean;
    for (size_t i = 0; i < keys.size(); ++i) added += features_.presence(family, i);
    for (size_t label = 0; label < classes(); ++label) scales_[label] = scale(table.rows()[label] - own[label] * added, mean);
    table.find(keys, records_);
    Evidence evidence(classes());
    vectorised([&] {
        for (size_t i = 0; i < keys.size(); ++i) {
            double times = features_.presence(family, i);
            if (evidence.weigh(records_[i], scales_.data(), [=](Cell cell) { return cell.rows - own[cell.label] * times; }))
                visit(i, evidence);
        }
    });
}

size_t HeldOut::terms(std::string_view text, const double* own, float* out, size_t stride, double* measures) {
    features_.read(text, reading_);
    const size_t words = features_.bag(Words).size();
    const float norm = 1 / std::sqrt(static_cast<float>(std::max<size_t>(words, 1)));
    measures[0] = measures[1] = 0;
    for (size_t i = 0; i < words; ++i) measures[1] += substance(features_.word(i));
    size_t visited = 0;
    for (int family = 0; family < kFamilies; ++family) {
        sums_.zero(classes() * kGates);
        Float4 gated{};
        each_known(family, own, [&, sums = sums_.data()](size_t i, const Evidence& evidence) {
            if (family == Words) measures[0] += substance(features_.word(i));
            float gates[kGates];
            for (size_t gate = 0; gate < kGates; ++gate) {
                gates[gate] = evidence.gates[gate] * norm * static_cast<float>(features_.presence(family, i));
                gated[gate] += gates[gate];
            }
            for (size_t cell = 0; cell < evidence.size; ++cell) {
                Float4 four = evidence.terms[cell], *to = sums + evidence.labels[cell] * kGates;
                for (size_t gate = 0; gate < kGates; ++gate) to[gate] += four * gates[gate];
            }
            visited += evidence.size + 4;  // Finding a feature costs about as much as four cells.
        });
        for (size_t label = 0; label < classes(); ++label) {
            float* to = out + label * stride + family * kTerms;
            for (size_t i = 0; i < kCellTerms; ++i) to[i] += sums_[label * kGates + i / 4][i % 4];
            for (size_t i = 0; i < 4; ++i) to[kCellTerms + i] += gated[i] * static_cast<float>(sizes_[family].logs[label]);
        }
    }
    return visited;
}

std::vector<std::pair<std::string, double>> HeldOut::responsible(std::string_view text, const double* own,
                                                                 const double* coefficients, size_t favoured,
                                                                 size_t against, size_t most) {
    features_.read(text, reading_);
    std::array<std::vector<double>, kFamilies> margins;
    for (int family = 0; family < kFamilies; ++family) {
        margins[family].resize(features_.bag(family).size());
        each_known(family, own, [&](size_t i, const Evidence& evidence) {
            auto weight = [&](size_t label) {
                if (label >= classes()) return 0.0;  // No class: the rest, for a label that stands alone.
                double sum = evidence.by_size(coefficients + family * kTerms) * sizes_[family].logs[label];
                for (size_t cell = 0; cell < evidence.size; ++cell)
                    if (evidence.labels[cell] == label)
                        sum += evidence.blend(evidence.terms[cell], coefficients + family * kTerms);
                return sum;
            };
            margins[family][i] = weight(favoured) - weight(against);
        });
    }
    std::vector<double>& total = margins[Words];
    for (size_t i = 0; i < total.size(); ++i)
        for (u64 key : features_.subwords(i)) total[i] += margins[Subwords][features_.bag(Subwords).index(key)];
    auto tokens = features_.tokens().keys();
    for (size_t i = 0; i < margins[Pairs].size(); ++i) {
        size_t right = features_.bag(Pairs).first(i);
        for (size_t token : {right ? right - 1 : 0, std::min(right, tokens.size() - 1)})
            total[features_.bag(Words).index(tokens[token])] += margins[Pairs][i] / 2;
    }
    std::vector<size_t> order(total.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return total[i]; });
    std::vector<std::pair<std::string, double>> words;
    const double norm = 1 / std::sqrt(std::max<double>(total.size(), 1));
    for (size_t i : order)
        if (words.size() < most && total[i] > 0) words.emplace_back(features_.word(i), total[i] * norm);
    return words;
}

}  // namespace tally
