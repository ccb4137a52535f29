// Sums left-out texts' terms for tuning, and weighs them feature by feature for the audit.
#include "scoring/leave_one_out.hpp"

#include <deque>
#include <numeric>

#include "scoring/entry_summers.hpp"
#include "scoring/quotes.hpp"

namespace tally {

namespace {

// Reads texts one after another, and visits their features.
class TextWalk {
  public:
    explicit TextWalk(const LeftOutTexts& texts) : texts_(texts) {
        size_t bytes = 0;
        for (const std::string_view text : texts.texts) bytes += text.size();
        for (const CountTable* table : texts.tables) {
            if (families_.emplace_back(*table, texts.multilabel, texts.texts.size(), bytes).sizes().classes !=
                classes())
                throw std::invalid_argument("the tables have different classes");
        }
        if (texts.min_quote_evidence)
            quotes_.emplace(*texts.tables[Pairs], texts.multilabel, *texts.min_quote_evidence);
        list_labels();
    }

    size_t classes() const { return families_[0].sizes().classes; }
    const LeftOutFamily& family(int index) const { return families_[index]; }

    // Returns the rows in the order of their classes. Texts of one class share features, which are then more
    // often in the processor's cache.
    std::vector<u32> sort_by_class() const {
        std::vector<u32> order = list_rows();
        std::ranges::stable_sort(order, {},
                                 [&](u32 row) { return get_labels(row).empty() ? 0 : get_labels(row)[0]; });
        return order;
    }

    std::vector<u32> list_rows() const {
        std::vector<u32> rows(texts_.texts.size());
        std::iota(rows.begin(), rows.end(), 0);
        return rows;
    }

    // For each text and family, calls `start(row, family, uses)`, then `visit_narrow(family, use, feature)`
    // for each narrow feature, and then `finish(row, family)`. `visit_wide` gets the others after all of the
    // text's narrow ones. So a text's features come in one order, whichever other texts there are.
    void run(std::span<const u32> order, auto start, auto visit_narrow, auto finish, auto visit_wide) {
        constexpr size_t kMostWaiting = size_t{1} << 19;
        const size_t table_classes = texts_.tables[Words]->classes();
        for (const u32 row : order) {
            const double* removed = texts_.removed + row * table_classes;
            const std::span<const u32> labels = get_labels(row);
            features_.read(texts_.texts[row], texts_.config);
            if (quotes_) {
                quotes_->find(features_, {removed, table_classes});
                quotes_->share_among_features(features_);
            }
            size_t waiting = 0;
            for (int family = 0; family < kFamilies; ++family) {
                list_uses(row, family);
                start(row, family, std::span<const FeatureUse>(uses_));
                LeftOutFamily& own = families_[family];
                own.visit_narrow(row, features_.bag(family).keys(), uses_, labels, removed,
                                 [&](auto& use, const auto& feature)
                                     __attribute__((always_inline)) { visit_narrow(family, use, feature); });
                finish(row, family);
                waiting += own.count_waiting();
            }
            if (row != order.back() && waiting <= kMostWaiting) continue;
            for (int family = 0; family < kFamilies; ++family)
                families_[family].visit_wide([&](auto& use, const auto& feature) __attribute__((
                                                 always_inline)) { visit_wide(family, use, feature); });
        }
    }

  private:
    void list_labels() {
        label_starts_.push(0);
        for (size_t row = 0; row < texts_.texts.size(); ++row) {
            const std::span removed(texts_.removed + row * texts_.tables[Words]->classes(), classes());
            for (size_t at = find_nonzero(removed, 0); at < removed.size();
                 at = find_nonzero(removed, at + 1))
                labels_.push(static_cast<u32>(at));
            label_starts_.push(labels_.size());
        }
    }

    std::span<const u32> get_labels(size_t row) const {
        return {labels_.data() + label_starts_[row], labels_.data() + label_starts_[row + 1]};
    }

    void list_uses(size_t row, int family) {
        const size_t words = features_.bag(Words).size();
        const float norm = 1 / std::sqrt(static_cast<float>(std::max<size_t>(words, 1)));
        uses_.resize(features_.bag(family).size());
        for (u32 i = 0; i < uses_.size(); ++i) {
            const u32 presence = features_.presence(family, i);
            const float mass = family == Words ? token_mass(features_.word(i)) : 0;
            uses_[i] = {static_cast<u32>(row),
                        i,
                        norm * static_cast<float>(presence),
                        mass,
                        double(presence),
                        double(features_.occurrences(family, i))};
        }
        const auto quoted = quotes_ ? quotes_->extra(family) : std::span<const double>();
        for (size_t i = 0; i < quoted.size(); ++i) {
            uses_[i].occurrences *= 1 + quoted[i] / uses_[i].presence;
            uses_[i].presence += quoted[i];
        }
    }

    const LeftOutTexts& texts_;
    std::deque<LeftOutFamily> families_;  // A deque never moves its elements.
    std::optional<QuoteFinder> quotes_;
    TextFeatures features_;
    Buffer<u32> labels_;  // The classes that each row leaves.
    Buffer<size_t> label_starts_;
    Buffer<FeatureUse> uses_;
};

template <class Summer>
TextMeasures sum_terms(const LeftOutTexts& texts, bool uses_words, const TermSink& sink, size_t first) {
    TextWalk walk(texts);
    Summer summer(sink, first);
    const int first_family = uses_words ? Words : Pairs;
    TextMeasures measures;
    measures.known_and_total.zero(2 * sink.rows);
    measures.work.zero(sink.rows);
    std::vector<Float4> gate_sums(sink.rows * kFamilies);  // The class-size terms need nothing else.
    auto note = [&](int family, const FeatureUse& use, const LeftOutFeature& feature)
                    __attribute__((always_inline)) {
                        if (family == Words) measures.known_and_total[2 * use.row] += use.mass;
                        __builtin_prefetch(&gate_sums[feature.next_row * kFamilies + family]);
                        gate_sums[use.row * kFamilies + family] += feature.gates * use.share;
                        return family >= first_family;
                    };
    walk.run(
        walk.sort_by_class(),
        [&](size_t row, int family, std::span<const FeatureUse> uses) {
            if (family == Words)
                for (const FeatureUse& use : uses) measures.known_and_total[2 * row + 1] += use.mass;
            summer.start(row);
        },
        [&](int family, const FeatureUse& use, const LeftOutFeature& feature) __attribute__((always_inline)) {
            if (note(family, use, feature)) summer.add_narrow(family, use, feature);
        },
        [&](size_t row, int family) { summer.finish(row, family); },
        [&](int family, const FeatureUse& use, const LeftOutFeature& feature) __attribute__((always_inline)) {
            if (note(family, use, feature)) summer.add_wide(family, use, feature);
        });

    run_vectorised([&] {
        for (size_t row = 0; row < sink.rows; ++row) {
            for (int family = 0; family < kFamilies; ++family) {
                measures.work[row] += walk.family(family).work(row);
                if (family < first_family) continue;
                const float* size_terms = walk.family(family).sizes().size_terms.data();
                sink.add_four(row, first + family * kTerms + kEntryTerms, gate_sums[row * kFamilies + family],
                              size_terms);
            }
        }
    });
    return measures;
}

}  // namespace

TextMeasures add_text_terms(const LeftOutTexts& texts, bool uses_words, const TermSink& sink, size_t first) {
    return (sink.keeps_scores() ? sum_terms<ScoreSummer> : sum_terms<TermSummer>)(texts, uses_words, sink,
                                                                                  first);
}

std::array<Buffer<double>, kFamilies> compute_margins(const LeftOutTexts& texts, const double* coefficients,
                                                      const i64* favoured, const i64* against) {
    TextWalk walk(texts);
    const std::vector<float> rounded(coefficients, coefficients + kFamilies * kTerms);
    std::array<Buffer<double>, kFamilies> margins;
    std::array<Buffer<size_t>, kFamilies> starts;  // Of each row's margins.
    Buffer<double> norms;
    auto start = [&](size_t, int family, std::span<const FeatureUse> uses) {
        if (family == Words) norms.push(1 / std::sqrt(static_cast<double>(std::max<size_t>(uses.size(), 1))));
        starts[family].push(margins[family].size());
        std::fill_n(margins[family].extend(uses.size()), uses.size(), 0.0);
    };
    auto visit = [&](int family, const FeatureUse& use,
                     const LeftOutFeature& feature) __attribute__((always_inline)) {
        auto weigh = [&, own = &rounded[family * kTerms]](size_t label) {
            if (label >= walk.classes()) return 0.0;
            double weight = feature.size_coefficient(own) * walk.family(family).sizes().size_terms[label];
            feature.for_each([&](u32 entry_label, const Float4& terms) {
                if (entry_label == label) weight += sum_lanes(feature.entry_coefficients(own) * terms);
            });
            return weight;
        };
        const double margin =
            weigh(static_cast<size_t>(favoured[use.row])) - weigh(static_cast<size_t>(against[use.row]));
        margins[family][starts[family][use.row] + use.position] = margin * norms[use.row];
    };
    walk.run(walk.list_rows(), start, visit, [](size_t, int) {}, visit);
    return margins;
}

}  // namespace tally
