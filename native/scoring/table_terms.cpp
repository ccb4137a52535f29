// Takes each row out of a table column's counts, and works out its terms for the classes that are wanted.
#include "scoring/table_terms.hpp"

#include <cmath>
#include <numeric>
#include <vector>

namespace tally {

namespace {

constexpr double kLeastPrior = 1e-300;

// Returns the sum of what is left of some counts. It adds in four lanes, so that it vectorises.
[[gnu::always_inline]] inline double sum_remaining(const double* counts, const double* removed, size_t size) {
    Double4 lanes{};
    size_t i = 0;
    for (; i + 4 <= size; i += 4) {
        const Double4 left = load<Double4>(counts + i) - load<Double4>(removed + i);
        lanes += left > 0 ? left : 0;
    }
    double sum = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
    for (; i < size; ++i) sum += std::max(counts[i] - removed[i], 0.0);
    return sum;
}

// Keeps a ratio within the range of fast_log.
[[gnu::always_inline]] inline float to_float(double ratio) {
    return std::min(std::max(static_cast<float>(ratio), 1e-37f), 1e37f);
}

}  // namespace

Buffer<u8> add_value_term(const ValueCounts& counts, const i64* indices, LeftOutRows rows,
                          const TermSink& sink, size_t term) {
    const size_t classes = sink.classes, stride = classes + rows.multilabel;
    const double* totals = counts.totals;
    const double all_rows =
        rows.multilabel ? totals[classes] : std::accumulate(totals, totals + classes, 0.0);
    std::vector<double> own_inverses(classes), rest_inverses(classes);  // Of each class's prior.
    for (size_t label = 0; label < classes; ++label) {
        own_inverses[label] = 1 / std::max(totals[label] / all_rows, kLeastPrior);
        rest_inverses[label] = 1 / std::max((all_rows - totals[label]) / all_rows, kLeastPrior);
    }
    Buffer<float> logs(classes);
    Buffer<u8> is_known;
    is_known.zero(sink.rows);
    run_vectorised([&, prior_rows = counts.prior_rows, own = own_inverses.data(),
                    rest = rest_inverses.data()] {
        float* __restrict out = logs.data();
        for (size_t row = 0; row < sink.rows; ++row) {
            if (indices[row] < 0) continue;
            const double* same = counts.counts + static_cast<size_t>(indices[row]) * stride;
            const double* removed = rows.removed + row * stride;
            const double total = sum_remaining(same, removed, stride);
            is_known[row] = total > 0;
            // All that a value of every row could show is which class is one row short.
            if (std::equal(same, same + stride, totals)) continue;
            if (rows.multilabel) {
                sink.for_each_wanted(
                    row, [&, all = same[classes] - removed[classes]](size_t i, size_t label) {
                        const double left = same[label] - removed[label];
                        out[i] = to_float((std::max(left, 0.0) * own[label] + prior_rows) /
                                          (std::max(all - left, 0.0) * rest[label] + prior_rows));
                    });
            } else {
                sink.for_each_wanted(row, [&, inverse = 1 / (total + prior_rows)](size_t i, size_t label) {
                    const double left = same[label] - removed[label];
                    out[i] = to_float(((left > 0 ? left : 0) * own[label] + prior_rows) * inverse);
                });
            }
            for (size_t i = 0, end = sink.count_wanted(row); i < end; ++i) out[i] = fast_log(out[i]);
            sink.add(row, term, [&](size_t i, size_t) { return out[i]; });
        }
    });
    return is_known;
}

void add_gaussian_term(const double* counted, const double* sums, const double* z, LeftOutRows rows,
                       const TermSink& sink, size_t term) {
    const size_t classes = sink.classes;
    run_vectorised([&] {
        for (size_t row = 0; row < sink.rows; ++row) {
            if (std::isnan(z[row])) continue;
            const double* removed = rows.removed + row * (classes + rows.multilabel);
            auto compute = [=, own_z = z[row]](size_t at, double leaving) {
                const double left = counted[at] - leaving;
                const double mean = (sums[at] - leaving * own_z) / ((left > 0 ? left : 0) + 1);
                return mean * (own_z - mean / 2);
            };
            if (rows.multilabel) {
                sink.add(row, term, [&](size_t, size_t label) {
                    return static_cast<float>(compute(classes + label, removed[label]) -
                                              compute(label, removed[classes] - removed[label]));
                });
            } else {
                sink.add(row, term, [&](size_t, size_t label) {
                    return static_cast<float>(compute(label, removed[label]));
                });
            }
        }
    });
}

}  // namespace tally
