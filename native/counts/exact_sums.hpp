// Sums of x and x² with no rounding at all, so that they can be added and subtracted in any order.
#pragma once

#include <bit>
#include <cmath>
#include <stdexcept>

#include "counts/counter.hpp"

namespace tally {

// A sum is the integer Σ digits[i] 2^(32 i), divided by 2^kSumPoint. Digits are not carried.
constexpr int kSumPoint = 2400;
constexpr size_t kSumDigits = 148;

// For each class, the digits of Σ w x and then those of Σ w x². NaN stands for a missing number.
inline Buffer<i64> exact_sums(std::span<const double> numbers, const Memberships& members) {
    using u128 = unsigned __int128;
    members.check(numbers.size());
    Buffer<i64> sums;
    sums.zero(members.classes * 2 * kSumDigits);
    auto split = [](double value) {  // value = mantissa × 2^exponent
        int exponent;
        auto mantissa = static_cast<u64>(std::ldexp(std::frexp(std::abs(value), &exponent), 53));
        return std::pair(mantissa, exponent - 53);
    };
    auto add = [](i64* digits, u128 value, int exponent, i64 sign) {
        int position = exponent + kSumPoint, shift = position % 32;
        digits += position / 32;
        *digits++ += sign * static_cast<u32>(value << shift);
        for (value >>= 32 - shift; value; value >>= 32) *digits++ += sign * static_cast<u32>(value);
    };
    for (size_t i = 0; i < members.rows.size(); ++i) {
        double x = numbers[members.rows[i]], weight = members.weights[members.rows[i]];
        if (!std::isfinite(x) || x == 0 || weight == 0) continue;
        auto [xm, xe] = split(x);
        auto [wm, we] = split(weight);
        i64* digits = &sums[members.labels[i] * 2 * kSumDigits];
        add(digits, u128{xm} * wm, xe + we, x < 0 ? -1 : 1);
        u128 square = u128{xm} * xm;
        add(digits + kSumDigits, static_cast<u64>(square) * u128{wm}, 2 * xe + we, 1);
        add(digits + kSumDigits, (square >> 64) * wm, 2 * xe + we + 64, 1);
    }
    return sums;
}

}  // namespace tally
