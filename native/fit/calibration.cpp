// Turns each row's scores into probabilities, and sums their errors and curvatures.
#include "fit/calibration.hpp"

#include <cmath>
#include <string_view>

#include "util/simd.hpp"

namespace tally {

namespace {

constexpr float kLeastLogit = -50;  // Smaller odds count as zero, so that no product of them is subnormal.

// Gives e^x for x ≤ 0 to about one part in 10^7.
[[gnu::always_inline]] inline Float8 fast_exp(Float8 x) {
    using Int8 = int __attribute__((vector_size(32)));
    // Write x as k log 2 + r, where k is whole and r is small enough for a short series.
    const Int8 counts = x > kLeastLogit;
    x = counts ? x : 0;
    const Int8 whole = __builtin_convertvector(x * 1.44269504f - 0.5f, Int8);
    const Float8 k = __builtin_convertvector(whole, Float8);
    const Float8 r = (x - k * 0.693359375f) + k * 2.12194440e-4f;
    const Float8 tail = 0.16666521f + r * (0.04166839f + r * (0.00836871f + r * 0.00138146f));
    const Int8 power = ((whole + 127) << 23) & counts;
    return (1 + r * (1 + r * (0.49999994f + r * tail))) * load<Float8>(&power);
}

// Sums are made in eight lanes, which vectorises and gives the same result on any machine.
[[gnu::always_inline]] inline float sum_lanes(Float8 lanes) {
    return ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
}

// One row's scores and logits, in blocks of eight classes. The padding has a score of 0 and no probability.
struct PaddedRow {
    size_t size;
    const float* scores;
    float* values;  // The logits, which become the probabilities.
};

// What a row's probabilities p expect of its scores s.
struct ScoreMoments {
    float mean, variance;  // Σ p s, and its derivative by the scale.
};

[[gnu::always_inline]] inline ScoreMoments apply_sigmoid(PaddedRow row) {
    Float8 means{}, variances{};
    for (size_t c = 0; c < row.size; c += 8) {
        const Float8 x = load<Float8>(row.values + c), odds = fast_exp(x < 0 ? x : -x);
        const Float8 p = (x < 0 ? odds : 1) / (1 + odds), scores = load<Float8>(row.scores + c);
        store(row.values + c, p);
        means += p * scores;
        variances += p * (1 - p) * scores * scores;
    }
    return {sum_lanes(means), sum_lanes(variances)};
}

[[gnu::always_inline]] inline ScoreMoments apply_softmax(PaddedRow row) {
    Float8 tops = load<Float8>(row.values), totals{}, means{}, variances{};
    for (size_t c = 8; c < row.size; c += 8) {
        const Float8 x = load<Float8>(row.values + c);
        tops = x > tops ? x : tops;
    }
    float top = tops[0];
    for (size_t i = 1; i < 8; ++i) top = std::max<float>(top, tops[i]);
    for (size_t c = 0; c < row.size; c += 8) {
        const Float8 odds = fast_exp(load<Float8>(row.values + c) - top);
        store(row.values + c, odds);
        totals += odds;
        means += odds * load<Float8>(row.scores + c);
    }
    const float inverse_total = 1 / sum_lanes(totals), mean = sum_lanes(means) * inverse_total;
    for (size_t c = 0; c < row.size; c += 8) {
        const Float8 p = load<Float8>(row.values + c) * inverse_total;
        const Float8 deviations = load<Float8>(row.scores + c) - mean;
        store(row.values + c, p);
        variances += p * deviations * deviations;
    }
    return {mean, sum_lanes(variances)};
}

}  // namespace

CalibrationDerivatives differentiate_calibration(const CalibrationProblem& problem, float scale,
                                                 const float* offsets) {
    const size_t classes = problem.classes, padded = (classes + 7) / 8 * 8;
    CalibrationDerivatives result;
    result.offset_slopes.zero(problem.n_folds * classes);
    result.offset_curvatures.zero(problem.n_folds * classes);
    Buffer<float> arrays;
    arrays.zero(2 * padded);
    run_vectorised([&] {
        float* __restrict scores = arrays.data();
        float* __restrict p = scores + padded;
        for (size_t row = 0; row < problem.weights.size(); ++row) {
            const double weight = problem.weights[row];
            if (weight == 0) continue;
            std::copy_n(problem.scores + row * classes, classes, scores);
            for (size_t c = 0; c < classes; ++c) p[c] = scale * scores[c] + offsets[c];
            std::fill(p + classes, p + padded, -HUGE_VALF);
            const PaddedRow own{padded, scores, p};
            const ScoreMoments moments = problem.multilabel ? apply_sigmoid(own) : apply_softmax(own);
            result.scale_slope += weight * moments.mean;
            result.scale_curvature += weight * moments.variance;
            const size_t first = static_cast<size_t>(problem.folds[row]) * classes;
            double* __restrict slopes = &result.offset_slopes[first];
            double* __restrict curvatures = &result.offset_curvatures[first];
            for (size_t c = 0; c < classes; ++c) {
                const double weighted = weight * p[c];
                slopes[c] += weighted;
                curvatures[c] += weighted * (1 - p[c]);
            }
            const std::string_view truth(reinterpret_cast<const char*>(problem.truth) + row * classes,
                                         classes);
            for (size_t c = truth.find('\1'); c < classes; c = truth.find('\1', c + 1)) {
                result.scale_slope -= weight * scores[c];
                slopes[c] -= weight;
            }
        }
    });
    return result;
}

}  // namespace tally
