// The hash functions that turn features into 64-bit keys.
//
// Saved models hold the keys, so these functions are part of the model format and must never change.
#pragma once

#include <array>
#include <bit>
#include <string_view>

#include "util/buffer.hpp"
#include "util/simd.hpp"

namespace tally {

static_assert(std::endian::native == std::endian::little, "keys and model files are little-endian");

// Multiplies two numbers, and folds the halves of the 128-bit product together.
inline u64 mix(u64 a, u64 b) {
    auto product = static_cast<unsigned __int128>(a) * b;
    return static_cast<u64>(product) ^ static_cast<u64>(product >> 64);
}

// A block of text equal to a salt would cancel it and zero the product. So each salt holds a byte that UTF-8
// never does.
constexpr u64 kSalt0 = 0x9e3779b9ff4a7c15;
constexpr u64 kSalt1 = 0xd6e8feb86659fd93;
constexpr u64 kSalt2 = 0xa0761df878bd642f;

// Hashing reads 16 bytes at a time, so it may read this far past the end of its input.
constexpr size_t kHashPadding = 16;

// The 16 bytes at offset 16 - n are a mask that keeps the first n bytes of a block.
inline constexpr auto kTailMasks = [] {
    std::array<u8, 32> masks{};
    std::fill_n(masks.begin(), 16, 0xff);
    return masks;
}();

// Hashes `size` bytes. The kHashPadding bytes after them must be readable, but do not affect the key.
[[gnu::always_inline]] inline u64 hash_padded(const char* bytes, size_t size) {
    u64 state = kSalt1;
    size_t left = size;
    for (; left > 16; left -= 16, bytes += 16)
        state = mix(load<u64>(bytes) ^ kSalt0, load<u64>(bytes + 8) ^ state);
    const u8* mask = kTailMasks.data() + 16 - left;
    const u64 low = load<u64>(bytes) & load<u64>(mask);
    const u64 high = load<u64>(bytes + 8) & load<u64>(mask + 8);
    return mix(mix(low ^ kSalt0, high ^ state) ^ size, kSalt2);
}

// Hashes bytes that have no padding after them, by copying them first.
inline u64 hash(std::string_view bytes) {
    thread_local Buffer<char> padded;
    padded.clear();
    padded.append(bytes.data(), bytes.size());
    std::memset(padded.extend(kHashPadding), 0, kHashPadding);
    return hash_padded(padded.data(), bytes.size());
}

// The key that stands for the start or the end of the text in a pair.
constexpr u64 kEdge = 0x2545f4914f6cdd1d;

// The right word's key can be recovered from the pair's key and the left word's. So a table need store only
// the left key as a pair's spelling.
inline u64 pair_key(u64 left, u64 right) {
    return left * kSalt0 + right;
}
inline u64 right_of_pair(u64 pair, u64 left) {
    return pair - left * kSalt0;
}

// Maps a pair to one of `buckets` keys. Tables need keys that are spread evenly, hence the multiplication.
inline u64 bucket_key(u64 pair, u64 buckets) {
    return (pair % buckets + 1) * kSalt1;
}

}  // namespace tally
