// What the tokeniser knows of each character, from the committed table.
#pragma once

#include "util/buffer.hpp"

namespace tally::unicode {

enum Kind : u8 { Space, Ignored, Mark, Letter, Single };

// Characters from `first` up to the next range share a kind and a canonical combining class.
struct Range {
    u32 first;
    Kind kind;
    u8 order;
};

// A character's case-folded, decomposed spelling, ended by zeros.
struct Spelling {
    u32 character;
    u32 folded[4];
};

std::span<const Range> ranges();
std::span<const Spelling> spellings();

struct Properties {
    Kind kind;
    u8 order;
    std::uint16_t spelling;  // One more than an index into spellings(); 0 if it is spelled as itself.
};

constexpr u32 kCommon = 0x20000;
const Properties* common();  // Indexed by the characters below kCommon.
Properties search(u32 character);

constexpr u32 kInvalid = 0;  // A byte that is not UTF-8 reads as NUL, which separates.

// Reads one character of two to four bytes, and moves `at` past it.
[[gnu::always_inline]] inline u32 decode(const u8*& at, const u8* end) {
    u32 lead = *at++;
    auto follows = [&](int i) { return end - at > i && (at[i] & 0xc0) == 0x80; };
    if (lead < 0xc2 || lead > 0xf4 || !follows(0)) return kInvalid;
    if (lead < 0xe0) return (lead & 0x1f) << 6 | (*at++ & 0x3f);
    if (!follows(1)) return kInvalid;
    u32 tail = (at[0] & 0x3f) << 6 | (at[1] & 0x3f);
    at += 2;
    if (lead < 0xf0) {
        u32 character = (lead & 0xf) << 12 | tail;
        return character < 0x800 ? kInvalid : character;
    }
    if (!follows(0)) return kInvalid;
    u32 character = (lead & 7) << 18 | tail << 6 | (*at++ & 0x3f);
    return character < 0x10000 || character > 0x10ffff ? kInvalid : character;
}

[[gnu::always_inline]] inline char* encode(u32 character, char* out) {
    auto put = [&](u32 byte) { *out++ = static_cast<char>(byte); };
    if (character < 0x80) return put(character), out;
    if (character < 0x800) {
        put(0xc0 | character >> 6);
    } else {
        if (character < 0x10000) {
            put(0xe0 | character >> 12);
        } else {
            put(0xf0 | character >> 18);
            put(0x80 | (character >> 12 & 0x3f));
        }
        put(0x80 | (character >> 6 & 0x3f));
    }
    return put(0x80 | (character & 0x3f)), out;
}

}  // namespace tally::unicode
