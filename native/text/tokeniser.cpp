// Splits and folds text.
//
// The tokeniser has two paths, which must give the same tokens. The portable path reads a character at a time
// and handles all of Unicode. The SIMD path reads 64 bytes at a time, but only of ASCII. It is the same
// code for AVX2 and for NEON.
#include "text/tokeniser.hpp"

#include <stdexcept>
#include <vector>

#include "text/unicode.hpp"
#include "util/byte_vectors.hpp"

namespace tally {

namespace {

using namespace unicode;

// How these two marks fold depends on their neighbours, so the table cannot do it.
constexpr u32 kDotAbove = 0x307, kIotaSubscript = 0x345;
constexpr u32 kIota = 0x3b9;
// Hangul syllables are decomposed by arithmetic, which keeps them out of the table.
constexpr u32 kFirstHangul = 0xac00, kHangulCount = 11172;

// How far tokenising has got. The two paths hand this to each other.
struct Cursor {
    const u8 *at, *end;     // The input that is left.
    char *base, *out;       // The start of the folded text, and where its next byte goes.
    u32 *starts, *ends;     // Where the next token's offsets go.
    CharKind open = Space;  // Letter or Single while the last token can still grow.

    u32 offset() const { return static_cast<u32>(out - base); }
};

// Puts a token's marks in canonical order, then makes the two folds that depend on that order: a dot above an
// `i` is dropped, and an iota subscript becomes an iota. Returns the token's new end.
[[gnu::noinline]] char* normalise_marks(char* start, char* end) {
    std::vector<u32> characters;
    for (auto *at = reinterpret_cast<const u8*>(start), *stop = at + (end - start); at < stop;)
        characters.push_back(*at < 0x80 ? *at++ : decode(at, stop));
    auto order = [](u32 character) {
        return (character < kCommon ? common_properties()[character] : search_properties(character)).order;
    };
    for (auto run = characters.begin(); run != characters.end();) {
        run = std::find_if(run, characters.end(), order);
        auto stop = std::find_if_not(run, characters.end(), order);
        std::stable_sort(run, stop, [&](u32 a, u32 b) { return order(a) < order(b); });
        run = stop;
    }
    u32 previous = 0;
    for (u32 character : characters) {
        if (character == kDotAbove && previous == 'i') continue;
        start = encode(character == kIotaSubscript ? kIota : character, start);
        previous = character;
    }
    return start;
}

// The portable path. With `stop_at_ascii`, it returns at a space that is followed by eight bytes of ASCII, so
// that the SIMD path can take over again.
Cursor split_characters(const Cursor& from, bool stop_at_ascii) {
    Cursor c = from;
    const CharProperties* table = common_properties();
    const Folding* folding_table = foldings().data();
    bool needs_normalising = false;
    u8 last_order = 0;
    auto look_up = [&](u32 character) {
        return character < kCommon ? table[character] : search_properties(character);
    };
    auto close_token = [&]() __attribute__((always_inline)) {
        if (c.open == Space) return;
        if (needs_normalising) [[unlikely]]
            c.out = normalise_marks(c.base + c.starts[-1], c.out);
        *c.ends++ = c.offset();
        c.open = Space;
        needs_normalising = false;
    };
    // Adds one folded character to the output, ending or starting a token as its kind requires.
    auto put = [&](u32 character, CharProperties info) __attribute__((always_inline)) {
        if (info.kind == Ignored) return;
        if (info.kind == Mark) {
            const bool out_of_order = info.order && info.order < last_order;
            needs_normalising |= out_of_order || character == kDotAbove || character == kIotaSubscript;
        } else if (info.kind != Letter || c.open != Letter) {
            close_token();
            if (info.kind == Space) return;
        }
        if (c.open == Space) {
            *c.starts++ = c.offset();
            c.open = info.kind == Single ? Single : Letter;
        }
        last_order = info.order;
        c.out = encode(character, c.out);
    };
    while (c.at < c.end) {
        u32 character = *c.at;
        if (character < 0x80) {
            ++c.at;
            character += character - 'A' < 26 ? 32 : 0;
            put(character, table[character]);
            constexpr u64 kHighBits = 0x8080808080808080;
            if (character == ' ' && stop_at_ascii && c.end - c.at >= 8 && !(load<u64>(c.at) & kHighBits))
                break;
            continue;
        }
        const u8* first = c.at;
        character = decode(c.at, c.end);
        const CharProperties info = look_up(character);
        const u32 syllable = character - kFirstHangul;
        if (info.kind >= Letter && !info.folding && !info.order && syllable >= kHangulCount &&
            c.end - first >= 4) [[likely]] {
            // Most characters stay as they are. This does what `put` would, but copies their bytes.
            if (info.kind != Letter || c.open != Letter) {
                close_token();
                *c.starts++ = c.offset();
                c.open = info.kind;
            }
            last_order = 0;
            std::memcpy(c.out, first, 4);
            c.out += c.at - first;
        } else if (info.folding) {
            for (u32 part : folding_table[info.folding - 1].folded) {
                if (!part) break;
                put(part, look_up(part));
            }
        } else if (syllable < kHangulCount) {
            // A syllable is a first consonant, a vowel and perhaps a last consonant.
            put(0x1100 + syllable / 588, info);
            c.out = encode(0x1161 + syllable % 588 / 28, c.out);
            if (syllable % 28) c.out = encode(0x11a7 + syllable % 28, c.out);
        } else {
            put(character, info);
        }
    }
    close_token();
    // Returning `c` itself would make it live in the caller's memory, and not in registers.
    return {c.at, c.end, c.base, c.out, c.starts, c.ends, c.open};
}

#ifdef TALLY_BYTE_VECTORS
// Writes `offset` plus the position of each set bit, and returns the end of those. A loop over single bits
// would often mispredict its exit, so this writes in bursts, and may leave rubbish after the end.
TALLY_BYTE_VECTORS inline u32* write_positions(u64 bits, u32 offset, u32* out) {
    u32* end = out + std::popcount(bits);
    int burst = 16;
    do {
        for (int i = 0; i < burst; ++i) {
            *out++ = offset + static_cast<u32>(count_trailing_zeros(bits));
            bits &= bits - 1;
        }
        burst = 8;
    } while (bits);
    return end;
}

// The SIMD path. It takes 64 bytes at a time, and returns at the first byte that is not ASCII.
TALLY_BYTE_VECTORS Cursor split_ascii(const Cursor& from) {
    Cursor c = from;
    for (size_t taken = kBlock; taken == kBlock && c.at < c.end;) {
        size_t left = static_cast<size_t>(c.end - c.at);
        const u8* block = c.at;
        u8 padded[kBlock];
        if (left < kBlock) {
            std::memset(padded, 0, kBlock);
            std::memcpy(padded, c.at, left);
            block = padded;
        }
        BlockFlags is_letter, is_visible, is_non_ascii;
        for (size_t i = 0; i < kBlock / sizeof(Bytes); ++i) {
            Bytes bytes;  // Clang refuses to pass an AVX vector to `load` or `store`, which are not AVX code.
            std::memcpy(&bytes, block + i * sizeof(Bytes), sizeof(Bytes));
            const Bytes lower = bytes | (flag_range(bytes, 'A', 'Z') & 32);
            std::memcpy(c.out + i * sizeof(Bytes), &lower, sizeof(Bytes));
            is_letter[i] =
                flag_range(lower, 'a', 'z') | flag_range(bytes, '0', '9') | flag_range(bytes, '_', '_');
            is_visible[i] = flag_range(bytes, '!', '~');
            is_non_ascii[i] = flag_range(bytes, 0x80, 0xff);
        }
        // These have one bit for each byte of the block.
        const u64 letters = to_bits(is_letter), visible = to_bits(is_visible);
        taken = std::min<size_t>(left, count_trailing_zeros(to_bits(is_non_ascii)));
        if (!taken) break;
        // A token starts at a symbol or at a word's first letter, and ends after a symbol or a word's last.
        const u64 symbols = visible & ~letters;
        const u64 after_letter = letters << 1 | (c.open == Letter);
        const u64 after_symbol = symbols << 1 | (c.open == Single);
        const u64 token_starts = (letters & ~after_letter) | symbols;
        const u64 token_ends = (after_letter & ~letters) | after_symbol;
        const u64 within = ~u64{0} >> (kBlock - taken);
        c.starts = write_positions(token_starts & within, c.offset(), c.starts);
        c.ends = write_positions(token_ends & within, c.offset(), c.ends);
        const u64 last_is_letter = letters >> (taken - 1) & 1;
        const u64 last_is_symbol = symbols >> (taken - 1) & 1;
        c.open = static_cast<CharKind>(last_is_letter * Letter + last_is_symbol * Single);
        c.at += taken;
        c.out += taken;
    }
    return {c.at, c.end, c.base, c.out, c.starts, c.ends, c.open};
}
#endif

}  // namespace

void TokenList::split(std::string_view text, bool simd) {
    if (text.size() > kMaxTextBytes) throw std::length_error("a text is too long to tokenise");
    // Neither path checks for room, and both write up to a block past what they keep.
    folded_.reserve(3 * text.size() + 2 * kBlock);
    starts_.reserve(text.size() + kBlock);
    ends_.reserve(text.size() + kBlock);
    auto* bytes = reinterpret_cast<const u8*>(text.data());
    Cursor c{bytes, bytes + text.size(), folded_.data(), folded_.data(), starts_.data(), ends_.data()};
    while (c.at < c.end) {
#ifdef TALLY_BYTE_VECTORS
        if (simd && has_byte_vectors()) {
            c = split_ascii(c);
            if (c.at < c.end) c = split_characters(c, true);
            continue;
        }
#endif
        c = split_characters(c, false);
    }
    if (c.open != Space) *c.ends++ = c.offset();
    hash_all(static_cast<size_t>(c.ends - ends_.data()), c.out);
}

void TokenList::keep_whole(std::string_view text) {
    if (text.size() > kMaxTextBytes) throw std::length_error("a value is too long to count");
    folded_.reserve(text.size() + kHashPadding);
    starts_.zero(1);
    ends_.resize(1);
    ends_[0] = static_cast<u32>(text.size());
    char* end = std::ranges::copy(text, folded_.data()).out;
    hash_all(text.empty() ? 0 : 1, end);
}

void TokenList::hash_all(size_t count, char* end) {
    std::memset(end, 0, kHashPadding);
    keys_.resize(count);
    run_vectorised(
        [count, keys = keys_.data(), folded = folded_.data(), starts = starts_.data(), ends = ends_.data()] {
            for (size_t i = 0; i < count; ++i) keys[i] = hash_padded(folded + starts[i], ends[i] - starts[i]);
        });
}

}  // namespace tally
