// The loss of a softmax regression, its derivatives, and Newton's step.
// Summed in one fixed order on one thread, which a BLAS does not promise, so that a fitted recipe is
// the same to the last bit every time.
#pragma once

#include <cmath>
#include <vector>

#include "util/buffer.hpp"
#include "util/simd.hpp"

namespace tally {

// Each contest has `candidates` rows of `width` terms, and one of them won. With one candidate it is
// against a rival whose terms are all zero, and that rival is candidate 1.
struct Contests {
    const float* terms;
    std::span<const i64> winners;
    std::span<const double> masses;
    size_t candidates, width;
};

struct Moments {
    double loss = 0;
    Buffer<double> gradient, hessian;
};

[[gnu::always_inline]] inline float dot(const float* a, const float* b, size_t width) {
    Float8 lanes{};
    for (size_t i = 0; i < width; i += 8) lanes += load<Float8>(a + i) * load<Float8>(b + i);
    return ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
}

// `width` is a multiple of 8.
inline Moments moments(const Contests& contests, const float* coefficients) {
    constexpr size_t kWaiting = 64;
    const size_t width = contests.width, entrants = std::max<size_t>(contests.candidates, 2);
    Moments result;
    result.gradient.zero(width);
    result.hessian.zero(width * width);
    std::vector<float> zeros(width), mean(width), odds(entrants);
    std::vector<float> waiting(kWaiting * width);  // Vectors whose outer products the Hessian still lacks.
    size_t waits = 0;
    vectorised([&] {
        auto settle = [&] {
            for (size_t i = 0; i < width; i += 8)
                for (size_t j = i; j < width; j += 8) {
                    Float8 block[8] = {};
                    for (const float *v = waiting.data(), *end = v + waits * width; v < end; v += width) {
                        const Float8 across = load<Float8>(v + j);
                        for (size_t a = 0; a < 8; ++a) block[a] += v[i + a] * across;
                    }
                    for (size_t a = 0; a < 8; ++a)
                        for (size_t b = 0; b < 8; ++b) result.hessian[(i + a) * width + j + b] += block[a][b];
                }
            waits = 0;
        };
        for (size_t contest = 0; contest < contests.winners.size(); ++contest) {
            const double mass = contests.masses[contest];
            if (mass == 0) continue;
            auto terms = [&](size_t c) {
                return c < contests.candidates ? contests.terms + (contest * contests.candidates + c) * width : zeros.data();
            };
            const auto winner = static_cast<size_t>(contests.winners[contest]);
            for (size_t c = 0; c < entrants; ++c) odds[c] = dot(terms(c), coefficients, width);
            const float top = *std::ranges::max_element(odds), behind = top - odds[winner];
            double total = 0;
            for (float& odd : odds) total += odd = odd - top < -14 ? 0 : std::exp(odd - top);
            result.loss += mass * (behind + std::log(total));
            // Terms are taken relative to the winner's, which keeps a large common part from costing digits.
            const float* won = terms(winner);
            std::ranges::fill(mean, 0.0f);
            for (size_t c = 0; c < entrants; ++c) {
                odds[c] /= static_cast<float>(total);
                if (odds[c] == 0 || c == winner) continue;
                const float *x = terms(c), p = odds[c];
                for (size_t i = 0; i < width; i += 8)
                    store(&mean[i], load<Float8>(&mean[i]) + p * (load<Float8>(x + i) - load<Float8>(won + i)));
            }
            for (size_t i = 0; i < width; ++i) result.gradient[i] += mass * mean[i];
            // The covariance of the terms, built up one candidate at a time, needs a vector for all but the first.
            float seen = 0;
            for (size_t c = 0; c < entrants; ++c) {
                if (odds[c] < 5e-4f) continue;  // Too little curvature to steer a step.
                const float *x = terms(c), before = std::exchange(seen, seen + odds[c]), share = odds[c] / seen;
                if (before == 0) {
                    std::copy_n(x, width, mean.data());
                    continue;
                }
                const float root = std::sqrt(before * share * static_cast<float>(mass));
                float* v = &waiting[waits * width];
                for (size_t i = 0; i < width; i += 8) {
                    const Float8 away = load<Float8>(x + i) - load<Float8>(&mean[i]);
                    store(v + i, root * away);
                    store(&mean[i], load<Float8>(&mean[i]) + share * away);
                }
                if (++waits == kWaiting) settle();
            }
        }
        settle();
    });
    for (size_t i = 0; i < width; ++i)
        for (size_t j = 0; j < i; ++j) result.hessian[i * width + j] = result.hessian[j * width + i];
    return result;
}

// Solves A x = b for a symmetric, positive definite A, by Cholesky's method. A direction in which rounding
// has left no curvature gets no step.
inline Buffer<double> solve(std::span<const double> a, std::span<const double> b) {
    const size_t n = b.size();
    std::vector<double> u(a.begin(), a.end());  // Becomes the upper triangle U of A = Uᵀ U, with 1 / its diagonal.
    Buffer<double> x;
    x.append(b.data(), n);
    for (size_t i = 0; i < n; ++i) {
        double* row = &u[i * n];
        row[i] = row[i] > 1e-12 * a[i * n + i] && row[i] > 0 ? 1 / std::sqrt(row[i]) : 0;
        x[i] *= row[i];
        for (size_t j = i + 1; j < n; ++j) row[j] *= row[i];
        for (size_t j = i + 1; j < n; ++j) {
            const double factor = row[j];
            x[j] -= factor * x[i];
            for (size_t k = j; k < n; ++k) u[j * n + k] -= factor * row[k];
        }
    }
    for (size_t i = n; i--;) {
        for (size_t j = i + 1; j < n; ++j) x[i] -= u[i * n + j] * x[j];
        x[i] *= u[i * n + i];
    }
    return x;
}

}  // namespace tally
