// Vector code, chosen at run time so that one binary runs on any machine.
#pragma once

#include <bit>
#include <cstring>

namespace tally {

using Float4 = float __attribute__((vector_size(16)));
using Double4 = double __attribute__((vector_size(32)));
using Float8 = float __attribute__((vector_size(32)));

template <class T>
[[gnu::always_inline]] inline T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
[[gnu::always_inline]] inline void store(void* to, const T& value) { std::memcpy(to, &value, sizeof value); }

#ifdef __x86_64__
#define TALLY_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

inline bool has_avx2() {
    static const bool has = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    return has;
}

template <class Loop>
[[gnu::flatten]] TALLY_AVX2 void with_avx2(Loop& loop) { loop(); }
#endif

// Runs `loop`, compiled for the widest vectors that this machine has. Results are the same either way.
template <class Loop>
void vectorised(Loop loop) {
#ifdef __x86_64__
    if (has_avx2()) return with_avx2(loop);
#endif
    loop();
}

// The natural logarithm of a positive, normal float, to about one part in 10^7. Loops over it vectorise.
[[gnu::always_inline]] inline float logarithm(float x) {
    int bits = std::bit_cast<int>(x), exponent = (bits - 0x3f3504f3) >> 23;  // x = 2^exponent m, m in [0.71, 1.41)
    float m = std::bit_cast<float>(bits - exponent * (1 << 23)), s = (m - 1) / (m + 1), z = s * s;
    return static_cast<float>(exponent) * 0.69314718f + s * (2 + z * (0.6666667f + z * (0.39997f + z * 0.2925f)));  // 2 atanh s
}

}  // namespace tally
