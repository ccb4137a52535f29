// What the tokeniser knows about each character, and UTF-8 decoding and encoding.
//
// A saved model holds tokens, so they must not depend on the machine's version of Unicode. The data therefore
// comes from a committed table, unicode_data.inc.
#pragma once

#include "util/buffer.hpp"

namespace tally::unicode {

enum CharKind : u8 {
    Space,    // Separates tokens.
    Ignored,  // Is dropped, as if it were not there.
    Mark,     // Joins the token before it, as an accent does.
    Letter,   // Joins other letters in a word. Digits and `_` are letters too.
    Single,   // Is a token by itself: a symbol, or a character of a script that is written without spaces.
};

// The characters from `first` up to the next range's `first` have the same properties.
struct CharRange {
    u32 first;
    CharKind kind;
    u8 order;  // The canonical combining class, by which Unicode orders a run of marks.
};

// What a character becomes when it is case-folded and decomposed: up to four characters, padded with zeros.
struct Folding {
    u32 character;
    u32 folded[4];
};

std::span<const CharRange> ranges();
std::span<const Folding> foldings();

struct CharProperties {
    CharKind kind;
    u8 order;
    std::uint16_t folding;  // One more than an index into foldings(), or 0 if the character stays as it is.
};

// Nearly all text lies below kCommon, so those characters have a table that is indexed directly.
constexpr u32 kCommon = 0x20000;
const CharProperties* common_properties();
// Finds the properties of any character, more slowly.
CharProperties search_properties(u32 character);

// Bytes that are not UTF-8 are read as NUL, which separates tokens.
constexpr u32 kInvalid = 0;

// Reads one character of two to four bytes, and moves `at` past it.
[[gnu::always_inline]] inline u32 decode(const u8*& at, const u8* end) {
    u32 lead = *at++;
    auto continues = [&](int i) { return end - at > i && (at[i] & 0xc0) == 0x80; };
    if (lead < 0xc2 || lead > 0xf4 || !continues(0)) return kInvalid;
    if (lead < 0xe0) return (lead & 0x1f) << 6 | (*at++ & 0x3f);
    if (!continues(1)) return kInvalid;
    u32 tail = (at[0] & 0x3f) << 6 | (at[1] & 0x3f);
    at += 2;
    if (lead < 0xf0) {
        u32 character = (lead & 0xf) << 12 | tail;
        return character < 0x800 ? kInvalid : character;
    }
    if (!continues(0)) return kInvalid;
    u32 character = (lead & 7) << 18 | tail << 6 | (*at++ & 0x3f);
    return character < 0x10000 || character > 0x10ffff ? kInvalid : character;
}

// Writes one character as UTF-8, and returns the end of what it wrote.
[[gnu::always_inline]] inline char* encode(u32 character, char* out) {
    auto put = [&](u32 byte) { *out++ = static_cast<char>(byte); };
    if (character < 0x80) {
        put(character);
        return out;
    }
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
    put(0x80 | (character & 0x3f));
    return out;
}

}  // namespace tally::unicode
