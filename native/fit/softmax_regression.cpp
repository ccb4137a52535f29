// Differentiates the softmax loss, and solves for Newton's step.
//
// For one row, the gradient is the mean of the candidates' terms less the target's terms, and the Hessian is
// the covariance of the terms. Both the mean and the covariance are under the candidates' probabilities.
#include "fit/softmax_regression.hpp"

#include <cmath>
#include <vector>

#include "util/simd.hpp"

namespace tally {

namespace {

[[gnu::always_inline]] inline float dot(const float* a, const float* b, size_t width) {
    Float8 lanes{};
    for (size_t i = 0; i < width; i += 8) lanes += load<Float8>(a + i) * load<Float8>(b + i);
    return ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
}

// Adds v vᵀ for each of `count` vectors to the upper triangle of `matrix`. Taking many vectors at once lets
// each 8 × 8 block be summed in registers.
[[gnu::always_inline]] inline void add_outer_products(const float* vectors, size_t count, size_t width,
                                                      double* matrix) {
    const float* end = vectors + count * width;
    for (size_t i = 0; i < width; i += 8) {
        for (size_t j = i; j < width; j += 8) {
            Float8 block[8] = {};
            for (const float* v = vectors; v < end; v += width) {
                const Float8 across = load<Float8>(v + j);
                for (size_t a = 0; a < 8; ++a) block[a] += v[i + a] * across;
            }
            for (size_t a = 0; a < 8; ++a)
                for (size_t b = 0; b < 8; ++b) matrix[(i + a) * width + j + b] += block[a][b];
        }
    }
}

}  // namespace

LossDerivatives differentiate_loss(const SoftmaxProblem& problem, const float* coefficients) {
    constexpr size_t kMostPending = 64;
    const size_t width = problem.width;
    const size_t candidates = std::max<size_t>(problem.candidates, 2);
    LossDerivatives result;
    result.gradient.zero(width);
    result.hessian.zero(width * width);
    std::vector<float> zeros(width), mean(width);
    std::vector<float> values(candidates);  // Each candidate's score, then its odds, then its probability.
    std::vector<float> pending(kMostPending *
                               width);  // Vectors whose outer products the Hessian still lacks.
    size_t pending_count = 0;
    run_vectorised([&] {
        auto flush = [&] {
            add_outer_products(pending.data(), pending_count, width, result.hessian.data());
            pending_count = 0;
        };
        for (size_t row = 0; row < problem.targets.size(); ++row) {
            const double weight = problem.weights[row];
            if (weight == 0) continue;
            auto terms_of = [&](size_t c) {
                return c < problem.candidates ? problem.terms + (row * problem.candidates + c) * width
                                              : zeros.data();
            };
            const auto target = static_cast<size_t>(problem.targets[row]);

            // The loss. Odds below e^-14 count as zero, which lets the loops below skip those candidates.
            for (size_t c = 0; c < candidates; ++c) values[c] = dot(terms_of(c), coefficients, width);
            const float top = *std::ranges::max_element(values);
            const float target_gap = top - values[target];
            double total = 0;
            for (float& value : values) {
                value = value - top < -14 ? 0 : std::exp(value - top);
                total += value;
            }
            result.loss += weight * (target_gap + std::log(total));

            // The gradient. Terms that share a large common part would lose digits in a sum, so the target's
            // terms are subtracted from each first.
            const float* target_terms = terms_of(target);
            std::ranges::fill(mean, 0.0f);
            for (size_t c = 0; c < candidates; ++c) {
                values[c] /= static_cast<float>(total);
                const float p = values[c];
                if (p == 0 || c == target) continue;
                const float* x = terms_of(c);
                for (size_t i = 0; i < width; i += 8) {
                    const Float8 difference = load<Float8>(x + i) - load<Float8>(target_terms + i);
                    store(&mean[i], load<Float8>(&mean[i]) + p * difference);
                }
            }
            for (size_t i = 0; i < width; ++i) result.gradient[i] += weight * mean[i];

            // The Hessian, by Welford's method. Each candidate after the first moves a running mean, and adds
            // one outer product to the covariance.
            float p_so_far = 0;
            for (size_t c = 0; c < candidates; ++c) {
                const float p = values[c];
                if (p < 5e-4f) continue;  // It adds too little curvature to steer a step.
                const float* x = terms_of(c);
                const float p_before = p_so_far;
                p_so_far += p;
                if (p_before == 0) {
                    std::copy_n(x, width, mean.data());
                    continue;
                }
                const float share = p / p_so_far;
                const float scale = std::sqrt(p_before * share * static_cast<float>(weight));
                float* v = &pending[pending_count * width];
                for (size_t i = 0; i < width; i += 8) {
                    const Float8 deviation = load<Float8>(x + i) - load<Float8>(&mean[i]);
                    store(v + i, scale * deviation);
                    store(&mean[i], load<Float8>(&mean[i]) + share * deviation);
                }
                ++pending_count;
                if (pending_count == kMostPending) flush();
            }
        }
        flush();
    });
    for (size_t i = 0; i < width; ++i)
        for (size_t j = 0; j < i; ++j) result.hessian[i * width + j] = result.hessian[j * width + i];
    return result;
}

Buffer<double> solve(std::span<const double> a, std::span<const double> b) {
    const size_t n = b.size();
    // Factor A as Uᵀ U, and solve Uᵀ y = b along the way. The diagonal of `u` holds the inverse of U's.
    std::vector<double> u(a.begin(), a.end());
    Buffer<double> x;
    x.append(b.data(), n);
    for (size_t i = 0; i < n; ++i) {
        double* row = &u[i * n];
        const bool has_curvature = row[i] > 1e-12 * a[i * n + i] && row[i] > 0;
        row[i] = has_curvature ? 1 / std::sqrt(row[i]) : 0;
        x[i] *= row[i];
        for (size_t j = i + 1; j < n; ++j) row[j] *= row[i];
        for (size_t j = i + 1; j < n; ++j) {
            const double factor = row[j];
            x[j] -= factor * x[i];
            for (size_t k = j; k < n; ++k) u[j * n + k] -= factor * row[k];
        }
    }
    // Solve U x = y, from the last row up.
    for (size_t i = n; i-- > 0;) {
        for (size_t j = i + 1; j < n; ++j) x[i] -= u[i * n + j] * x[j];
        x[i] *= u[i * n + i];
    }
    return x;
}

}  // namespace tally
