// The sums of x and x² from which a number column's means and variances come.
//
// Floating-point sums depend on their order, and subtracting a row would not undo adding it. These sums are
// very long fixed-point numbers instead, and are never rounded.
#pragma once

#include <cmath>

#include "counts/counter.hpp"

namespace tally {

// A sum is the integer Σ digits[i] × 2^(32 i), divided by 2^kSumPoint. That spans any weight times the square
// of any double. Each digit has 64 bits, so the carries can be left for Python to do.
constexpr int kSumPoint = 2400;
constexpr size_t kSumDigits = 148;

// Returns, for each class, the digits of Σ w x and then those of Σ w x². NaN stands for a missing number.
inline Buffer<i64> sum_exactly(std::span<const double> numbers, const LabelAssignments& assignments) {
    using u128 = unsigned __int128;
    assignments.check(numbers.size());
    Buffer<i64> sums;
    sums.zero(assignments.classes * 2 * kSumDigits);
    // Returns the integers for which |value| = mantissa × 2^exponent.
    auto split = [](double value) {
        int exponent;
        const double fraction = std::frexp(std::abs(value), &exponent);
        return std::pair(static_cast<u64>(std::ldexp(fraction, 53)), exponent - 53);
    };
    // Adds sign × value × 2^exponent to a sum.
    auto add = [](i64* digits, u128 value, int exponent, i64 sign) {
        const int position = exponent + kSumPoint;
        const int shift = position % 32;
        digits += position / 32;
        *digits++ += sign * static_cast<u32>(value << shift);
        for (value >>= 32 - shift; value; value >>= 32) *digits++ += sign * static_cast<u32>(value);
    };
    for (size_t i = 0; i < assignments.rows.size(); ++i) {
        const double x = numbers[assignments.rows[i]];
        const double w = assignments.weights[assignments.rows[i]];
        if (!std::isfinite(x) || x == 0 || w == 0) continue;
        const auto [x_mantissa, x_exponent] = split(x);
        const auto [w_mantissa, w_exponent] = split(w);
        i64* digits = &sums[assignments.labels[i] * 2 * kSumDigits];
        add(digits, u128{x_mantissa} * w_mantissa, x_exponent + w_exponent, x < 0 ? -1 : 1);
        // The product of three mantissas does not fit in 128 bits, so it is added in two halves.
        const u128 square = u128{x_mantissa} * x_mantissa;
        const int exponent = 2 * x_exponent + w_exponent;
        add(digits + kSumDigits, static_cast<u64>(square) * u128{w_mantissa}, exponent, 1);
        add(digits + kSumDigits, (square >> 64) * w_mantissa, exponent + 64, 1);
    }
    return sums;
}

}  // namespace tally
