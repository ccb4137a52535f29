// Tests on a block of 64 bytes that give a bit for each byte, with AVX2 on x86-64 and with NEON on Arm.
//
// TALLY_BYTE_VECTORS is defined on those two, and must mark each function that uses these.
#pragma once

#include "util/buffer.hpp"
#include "util/simd.hpp"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace tally {

constexpr size_t kBlock = 64;

#if defined(__x86_64__)
#define TALLY_BYTE_VECTORS TALLY_AVX2
using Bytes = u8 __attribute__((vector_size(32)));
using SignedBytes = signed char __attribute__((vector_size(32)));
using BlockFlags = Bytes[2];

inline bool has_byte_vectors() {
    return has_avx2();
}

// These two use builtins, since some releases of clang-cl declare the intrinsics only with /arch:AVX2.
TALLY_AVX2 inline u64 to_bits(const BlockFlags& flags) {
    using Chars = char __attribute__((vector_size(32)));
    const auto low = static_cast<u32>(__builtin_ia32_pmovmskb256(reinterpret_cast<Chars>(flags[0])));
    const auto high = static_cast<u32>(__builtin_ia32_pmovmskb256(reinterpret_cast<Chars>(flags[1])));
    return low | u64{high} << 32;
}

TALLY_AVX2 inline u64 count_trailing_zeros(u64 bits) {
    return __builtin_ia32_tzcnt_u64(bits);
}

#elif defined(__aarch64__)
#define TALLY_BYTE_VECTORS
using Bytes = uint8x16_t;
using SignedBytes = int8x16_t;
using BlockFlags = Bytes[4];

// Every 64-bit Arm processor has NEON.
inline bool has_byte_vectors() {
    return true;
}

// NEON cannot gather a bit from each byte. So each flag keeps the bit of its place among eight, and three
// rounds of adding neighbours put those together.
inline u64 to_bits(const BlockFlags& flags) {
    const Bytes places = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const Bytes fours = vpaddq_u8(vpaddq_u8(flags[0] & places, flags[1] & places),
                                  vpaddq_u8(flags[2] & places, flags[3] & places));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)), 0);
}

inline u64 count_trailing_zeros(u64 bits) {
    return static_cast<u64>(std::countr_zero(bits));
}
#endif

#ifdef TALLY_BYTE_VECTORS
// Sets each byte from `low` to `high` to all ones, and the others to zero. AVX2 compares only signed bytes,
// so the range is first shifted to start at -128.
TALLY_BYTE_VECTORS inline Bytes flag_range(Bytes bytes, u8 low, u8 high) {
    const auto shifted = reinterpret_cast<SignedBytes>(bytes + static_cast<u8>(128 - low));
    return reinterpret_cast<Bytes>(shifted < static_cast<signed char>(high - low - 127));
}
#endif

}  // namespace tally
