// Turns each row's scores into probabilities, and sums their errors and curvatures.
#include "fit/calibration.hpp"

#include <cmath>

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

// Combines a multiple of 8 values in eight lanes, which vectorises and gives the same result on any machine.
template <class Combine>
[[gnu::always_inline]] inline float reduce(const float* values, size_t size, Combine combine) {
    Float8 lanes = load<Float8>(values);
    for (size_t i = 8; i < size; i += 8) lanes = combine(lanes, load<Float8>(values + i));
    float result = lanes[0];
    for (size_t i = 1; i < 8; ++i) result = combine(result, lanes[i]);
    return result;
}

}  // namespace

CalibrationDerivatives differentiate_calibration(const CalibrationProblem& problem, float scale,
                                                 const float* offsets) {
    const size_t classes = problem.classes, padded = (classes + 7) / 8 * 8;
    CalibrationDerivatives result;
    result.offset_slopes.zero(problem.n_folds * classes);
    result.offset_curvatures.zero(problem.n_folds * classes);
    Buffer<float> arrays;
    arrays.zero(3 * padded);
    std::fill_n(arrays.data(), padded, -HUGE_VALF);
    run_vectorised([&] {
        float* __restrict logits = arrays.data();
        float* __restrict p = logits + padded;
        float* __restrict parts = p + padded;
        auto add = [](auto a, auto b) { return a + b; };
        auto sum = [&](auto get_part) {
            for (size_t c = 0; c < classes; ++c) parts[c] = get_part(c);
            return reduce(parts, padded, add);
        };
        for (size_t row = 0; row < problem.weights.size(); ++row) {
            const double weight = problem.weights[row];
            if (weight == 0) continue;
            const float* scores = problem.scores + row * classes;
            const u8* truth = reinterpret_cast<const u8*>(problem.truth) + row * classes;
            for (size_t c = 0; c < classes; ++c) logits[c] = scale * scores[c] + offsets[c];
            if (problem.multilabel) {
                for (size_t c = 0; c < padded; c += 8) {
                    const Float8 x = load<Float8>(logits + c), odds = fast_exp(x < 0 ? x : -x);
                    store(p + c, (x < 0 ? odds : 1) / (1 + odds));
                }
                result.scale_curvature +=
                    weight * sum([&](size_t c) { return p[c] * (1 - p[c]) * scores[c] * scores[c]; });
            } else {
                const float top = reduce(logits, padded, [](auto a, auto b) { return a > b ? a : b; });
                for (size_t c = 0; c < padded; c += 8) store(p + c, fast_exp(load<Float8>(logits + c) - top));
                const float inverse_total = 1 / reduce(p, padded, add);
                for (size_t c = 0; c < classes; ++c) p[c] *= inverse_total;
                const float mean = sum([&](size_t c) { return p[c] * scores[c]; });
                result.scale_curvature +=
                    weight * sum([&](size_t c) { return p[c] * (scores[c] - mean) * (scores[c] - mean); });
            }
            result.scale_slope += weight * sum([&](size_t c) { return (p[c] - truth[c]) * scores[c]; });
            const size_t first = static_cast<size_t>(problem.folds[row]) * classes;
            double* __restrict slopes = &result.offset_slopes[first];
            double* __restrict curvatures = &result.offset_curvatures[first];
            for (size_t c = 0; c < classes; ++c) slopes[c] += weight * (p[c] - truth[c]);
            for (size_t c = 0; c < classes; ++c) curvatures[c] += weight * (p[c] * (1 - p[c]));
        }
    });
    return result;
}

}  // namespace tally
