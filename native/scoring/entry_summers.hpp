// Adds the entry terms of a left-out text's features to a sink: TermSummer if the sink keeps terms, and
// ScoreSummer if it keeps scores. A row's narrow features of one family come between `start` and `finish`.
#pragma once

#include "scoring/left_out_family.hpp"
#include "scoring/term_sink.hpp"

namespace tally {

class TermSummer {
  public:
    TermSummer(const TermSink& sink, size_t first) : sink_(sink), first_(first), sums_(sink.classes) {}

    void start(size_t row) {
        run_vectorised([&, sums = sums_.data()] {
            sink_.for_each_wanted(row, [&](size_t, size_t label) { sums[label] = ClassSums{}; });
        });
    }

    // Asking whether each entry is a candidate's would cost more than adding it. So narrow features are
    // summed for all classes, though only the candidates' sums are reset and read.
    [[gnu::always_inline]] void add_narrow(int, const FeatureUse& use, const LeftOutFeature& feature) {
        const Factors factors = find_factors(use, feature);
        ClassSums* sums = sums_.data();
        feature.for_each([&](u32 label, const Float4& terms) { add_to(sums[label].terms, factors, terms); });
    }

    void finish(size_t row, int family) {
        run_vectorised([&, out = sink_.locate(row, first_ + family * kTerms), width = sink_.width] {
            sink_.for_each_wanted(row, [&](size_t i, size_t label) {
                float* to = out + i * width;
                for (size_t term = 0; term < kEntryTerms; term += 8)
                    store(to + term, load<Float8>(to + term) + load<Float8>(sums_[label].terms + term));
            });
        });
    }

    [[gnu::always_inline]] void add_wide(int family, const FeatureUse& use, const LeftOutFeature& feature) {
        const Factors factors = find_factors(use, feature);
        float* out = sink_.locate(use.row, first_ + family * kTerms);
        const float* next_out = sink_.locate(feature.next_row, first_ + family * kTerms);
        for (size_t i = 0, end = std::min(sink_.count_wanted(feature.next_row), kMostPrefetched); i < end;
             ++i) {
            __builtin_prefetch(next_out + i * sink_.width);
            __builtin_prefetch(next_out + i * sink_.width + kEntryTerms - 1);
        }
        auto add = [&](size_t i, const Float4& terms) { add_to(out + i * sink_.width, factors, terms); };
        if (feature.planes) {
            return sink_.for_each_wanted(use.row, [&, step = sink_.classes](size_t i, size_t label) {
                const float* own = feature.planes + label;
                add(i, Float4{own[0], own[step], own[2 * step], own[3 * step]});
            });
        }
        auto get_label = [&](u32 code) { return feature.entries[code].label; };
        auto at = feature.codes.begin();
        const auto end = feature.codes.end();
        sink_.for_each_wanted(use.row, [&](size_t i, size_t label) {
            if (at != end && get_label(*at) < label)
                at = std::ranges::lower_bound(at, end, label, {}, get_label);
            if (at != end && get_label(*at) == label) add(i, feature.entries[*at++].terms);
        });
    }

  private:
    static constexpr size_t kMostPrefetched = 16;  // Of the next row's candidates.

    struct alignas(64) ClassSums {
        float terms[kEntryTerms];
    };
    // What multiplies an entry's two logarithms, and its q and n, under each gate.
    struct Factors {
        Float8 of_logs, of_counts;
    };

    // Turns (a, b) into (a, b, a, b, a, b, a, b).
    [[gnu::always_inline]] static Float8 repeat_pair(const void* pair) {
        const double both = load<double>(pair);
        const Double4 copies = {both, both, both, both};
        return load<Float8>(&copies);
    }

    [[gnu::always_inline]] static Factors find_factors(const FeatureUse& use, const LeftOutFeature& feature) {
        const Float4 gates = feature.gates * use.share;
        const Float8 of_logs = __builtin_shufflevector(gates, gates, 0, 0, 1, 1, 2, 2, 3, 3);
        const float inverse_totals[] = {feature.inverse_q_total, feature.inverse_n_total};
        return {of_logs, of_logs * repeat_pair(inverse_totals)};
    }

    [[gnu::always_inline]] static void add_to(float* to, const Factors& factors, const Float4& terms) {
        const auto* pairs = reinterpret_cast<const float*>(&terms);
        const Float8 logs = factors.of_logs * repeat_pair(pairs),
                     counts = factors.of_counts * repeat_pair(pairs + 2);
        store(to, load<Float8>(to) + logs);
        store(to + 8, load<Float8>(to + 8) + counts);
    }

    const TermSink& sink_;
    size_t first_;
    std::vector<ClassSums> sums_;  // By class.
};

class ScoreSummer {
  public:
    ScoreSummer(const TermSink& sink, size_t first) : sink_(sink), first_(first) {}

    void start(size_t) {}
    void finish(size_t, int) {}

    [[gnu::always_inline]] void add_narrow(int family, const FeatureUse& use, const LeftOutFeature& feature) {
        const Float4 per = find_factors(family, use, feature);
        float* scores = sink_.out + use.row * sink_.classes;
        feature.for_each([&](u32 label, const Float4& terms) { scores[label] += sum_lanes(per * terms); });
    }

    [[gnu::always_inline]] void add_wide(int family, const FeatureUse& use, const LeftOutFeature& feature) {
        const float* next_coefficients = get_coefficients(feature.next_row, family);
        __builtin_prefetch(next_coefficients);
        __builtin_prefetch(next_coefficients + kEntryTerms - 1);
        if (!feature.planes) return add_narrow(family, use, feature);
        const Float4 per = find_factors(family, use, feature);
        const size_t classes = sink_.classes;
        float* scores = sink_.out + use.row * classes;
        // This adds in the order of sum_lanes, so that a score does not depend on whether there are planes.
        auto add = [=, planes = feature.planes]<class Lanes>(size_t first, Lanes) {
            auto weigh = [&](size_t term) {
                return per[term] * load<Lanes>(planes + term * classes + first);
            };
            store(scores + first,
                  load<Lanes>(scores + first) + ((weigh(0) + weigh(2)) + (weigh(1) + weigh(3))));
        };
        size_t label = 0;
        const float* next_scores = sink_.out + feature.next_row * classes;
        for (; label + 16 <= classes; label += 16) {
            __builtin_prefetch(next_scores + label);
            add(label, Float8{});
            add(label + 8, Float8{});
        }
        for (; label < classes; ++label) add(label, float{});
    }

  private:
    [[gnu::always_inline]] Float4 find_factors(int family, const FeatureUse& use,
                                               const LeftOutFeature& feature) const {
        return feature.entry_coefficients(get_coefficients(use.row, family)) * use.share;
    }

    const float* get_coefficients(size_t row, int family) const {
        return sink_.coefficients + row * sink_.width + first_ + family * kTerms;
    }

    const TermSink& sink_;
    size_t first_;
};

}  // namespace tally
