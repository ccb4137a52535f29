// Vector code, chosen at run time so that one binary runs on any machine.
#pragma once

#include <cstring>

namespace tally {

using Float4 = float __attribute__((vector_size(16)));
using Int4 = int __attribute__((vector_size(16)));

template <class T>
[[gnu::always_inline]] inline T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

#ifdef __x86_64__
#define TALLY_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

inline bool has_avx2() {
    static const bool has = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
    return has;
}

template <class Loop>
TALLY_AVX2 [[gnu::flatten]] void with_avx2(Loop& loop) { loop(); }
#endif

// Runs `loop`, compiled for the widest vectors that this machine has. Results are the same either way.
template <class Loop>
void vectorised(Loop loop) {
#ifdef __x86_64__
    if (has_avx2()) return with_avx2(loop);
#endif
    loop();
}

// The natural logarithm of four positive, normal floats, to about one part in 10^7.
[[gnu::always_inline]] inline Float4 log4(Float4 x) {
    Int4 bits = load<Int4>(&x), exponent = (bits - 0x3f3504f3) >> 23;  // x = 2^exponent m, m in [0.71, 1.41)
    bits -= exponent * (1 << 23);
    Float4 m = load<Float4>(&bits), s = (m - 1.0f) / (m + 1.0f), z = s * s;
    Float4 series = 2.0f + z * (0.6666667f + z * (0.39997f + z * 0.2925f));  // log m = 2 atanh s
    return __builtin_convertvector(exponent, Float4) * 0.69314718f + s * series;
}

}  // namespace tally
