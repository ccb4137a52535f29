// SIMD types and helpers. One binary must run on any machine, so the use of AVX2 is decided at run time.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tally {

using Float4 = float __attribute__((vector_size(16)));
using Double4 = double __attribute__((vector_size(32)));
using Float8 = float __attribute__((vector_size(32)));

// load and store work at any alignment.
template <class T>
[[gnu::always_inline]] inline T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
[[gnu::always_inline]] inline void store(void* to, const T& value) {
    std::memcpy(to, &value, sizeof value);
}

#ifdef __x86_64__
#define TALLY_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

// __builtin_cpu_supports would do, but it needs a run-time library that clang-cl does not link.
inline bool detect_avx2() {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE)) return false;
    // The operating system must also save the wide registers, which these two bits show.
    asm volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    if ((a & 6) != 6) return false;
    constexpr unsigned kWanted = bit_AVX2 | bit_BMI | bit_BMI2;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & kWanted) == kWanted;
}

inline bool has_avx2() {
    static const bool has = detect_avx2();
    return has;
}

// `flatten` inlines everything that the loop calls, so that all of it is compiled for AVX2.
template <class Loop>
[[gnu::flatten]] TALLY_AVX2 void run_with_avx2(Loop& loop) {
    loop();
}
#endif

// Runs `loop`, compiled for the widest vectors that this machine has. Results are the same either way.
template <class Loop>
void run_vectorised(Loop loop) {
#ifdef __x86_64__
    if (has_avx2()) return run_with_avx2(loop);
#endif
    loop();
}

[[gnu::always_inline]] inline float sum_lanes(Float4 lanes) {
    lanes += __builtin_shufflevector(lanes, lanes, 2, 3, 2, 3);
    return lanes[0] + lanes[1];
}

// Returns the index of the first value from `start` on that is not zero, or the number of values. It is quick
// if nearly all are zero.
inline std::size_t find_nonzero(std::span<const double> values, std::size_t start) {
    constexpr std::size_t kRun = 16;
    for (; start + kRun <= values.size(); start += kRun) {
        std::uint64_t bits = 0;
        for (std::size_t i = 0; i < kRun; ++i) bits |= load<std::uint64_t>(&values[start + i]);
        if (bits) break;
    }
    while (start < values.size() && values[start] == 0) ++start;
    return start;
}

// A loop that calls std::log does not vectorise, and one that calls this does. It gives the natural logarithm
// of a positive, normal float to about one part in 10^7.
[[gnu::always_inline]] inline float fast_log(float x) {
    // Write x as 2^exponent × m, with m in [0.71, 1.41). The constant is the bits of 1 / √2.
    const int bits = std::bit_cast<int>(x);
    const int exponent = (bits - 0x3f3504f3) >> 23;
    const float m = std::bit_cast<float>(bits - exponent * (1 << 23));
    // Then log m = 2 atanh s, and s is small enough for four terms of that series.
    const float s = (m - 1) / (m + 1);
    const float z = s * s;
    const float log_m = s * (2 + z * (0.6666667f + z * (0.39997f + z * 0.2925f)));
    return static_cast<float>(exponent) * 0.69314718f + log_m;
}

}  // namespace tally
