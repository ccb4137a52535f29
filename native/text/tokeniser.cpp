#include "text/tokeniser.hpp"

#include <stdexcept>
#include <vector>

#include "text/unicode.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace tally {

namespace {

using namespace unicode;

constexpr u32 kDotAbove = 0x307, kIotaSubscript = 0x345, kIota = 0x3b9;
constexpr size_t kBlock = 64;

// Where tokenising has got to. The vector path and the portable path hand it to each other.
struct Cursor {
    const u8 *at, *end;
    char *base, *out;
    u32 *starts, *ends;
    Kind open = Space;  // Letter or Single while a token can still grow.

    u32 offset() const { return static_cast<u32>(out - base); }
};

// Puts a token's marks in canonical order, and makes the two folds that depend on that order.
[[gnu::noinline]] char* settle_marks(char* start, char* end) {
    std::vector<u32> characters;
    for (auto *at = reinterpret_cast<const u8*>(start), *stop = at + (end - start); at < stop;)
        characters.push_back(*at < 0x80 ? *at++ : decode(at, stop));
    auto order = [](u32 character) { return (character < kCommon ? common()[character] : search(character)).order; };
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

// The portable path. With `hand_back`, it stops at a space that plain ASCII follows.
Cursor split_characters(const Cursor& from, bool hand_back) {
    Cursor c = from;
    const Properties* table = common();
    const Spelling* respelled = spellings().data();
    bool unsettled = false;
    u8 last_order = 0;
    auto describe = [&](u32 character) { return character < kCommon ? table[character] : search(character); };
    auto close = [&]() __attribute__((always_inline)) {
        if (c.open == Space) return;
        if (unsettled) [[unlikely]] c.out = settle_marks(c.base + c.starts[-1], c.out);
        *c.ends++ = c.offset();
        c.open = Space;
        unsettled = false;
    };
    auto put = [&](u32 character, Properties is) __attribute__((always_inline)) {
        if (is.kind == Ignored) return;
        if (is.kind == Mark) {
            unsettled |= (is.order && is.order < last_order) || character == kDotAbove || character == kIotaSubscript;
        } else if (is.kind != Letter || c.open != Letter) {
            close();
            if (is.kind == Space) return;
        }
        if (c.open == Space) {
            *c.starts++ = c.offset();
            c.open = is.kind == Single ? Single : Letter;
        }
        last_order = is.order;
        c.out = encode(character, c.out);
    };
    while (c.at < c.end) {
        u32 character = *c.at;
        if (character < 0x80) {
            ++c.at;
            character += character - 'A' < 26 ? 32 : 0;
            put(character, table[character]);
            if (character == ' ' && hand_back && c.end - c.at >= 8 && !(load<u64>(c.at) & 0x8080808080808080)) break;
            continue;
        }
        const u8* first = c.at;
        character = decode(c.at, c.end);
        Properties is = describe(character);
        if (is.kind >= Letter && !is.spelling && !is.order && character - 0xac00 >= 11172 && c.end - first >= 4) [[likely]] {
            if (is.kind != Letter || c.open != Letter) {  // As `put` does, but the bytes need only be copied.
                close();
                *c.starts++ = c.offset();
                c.open = is.kind;
            }
            last_order = 0;
            std::memcpy(c.out, first, 4);
            c.out += c.at - first;
        } else if (is.spelling) {
            for (u32 part : respelled[is.spelling - 1].folded) {
                if (!part) break;
                put(part, describe(part));
            }
        } else if (u32 syllable = character - 0xac00; syllable < 11172) {  // Hangul, into its letters
            put(0x1100 + syllable / 588, is);
            c.out = encode(0x1161 + syllable % 588 / 28, c.out);
            if (syllable % 28) c.out = encode(0x11a7 + syllable % 28, c.out);
        } else {
            put(character, is);
        }
    }
    close();
    return {c.at, c.end, c.base, c.out, c.starts, c.ends, c.open};  // A copy lets `c` live in registers.
}

#ifdef __x86_64__
TALLY_AVX2 inline __m256i between(__m256i bytes, char low, char high) {
    return _mm256_cmpgt_epi8(_mm256_set1_epi8(static_cast<char>(high - low - 127)),
                             _mm256_add_epi8(bytes, _mm256_set1_epi8(static_cast<char>(128 - low))));
}

TALLY_AVX2 inline u64 bits_of(__m256i flags) { return static_cast<u32>(_mm256_movemask_epi8(flags)); }

// Writes the position of each set bit, eight at a time so that the loop's branch is easy to predict.
TALLY_AVX2 inline u32* write_positions(u64 bits, u32 offset, u32* out) {
    u32* end = out + _mm_popcnt_u64(bits);
    int burst = 16;
    do {
        for (int i = 0; i < burst; ++i, bits = _blsr_u64(bits)) *out++ = offset + static_cast<u32>(_tzcnt_u64(bits));
        burst = 8;
    } while (bits);
    return end;
}

// The vector path: takes 64 bytes at a time, up to the first that is not ASCII.
TALLY_AVX2 Cursor split_ascii(const Cursor& from) {
    Cursor c = from;
    for (size_t taken = kBlock; taken == kBlock && c.at < c.end;) {
        size_t left = static_cast<size_t>(c.end - c.at);
        const u8* block = c.at;
        u8 padded[kBlock];
        if (left < kBlock) {
            std::memset(padded, 0, kBlock);
            block = static_cast<u8*>(std::memcpy(padded, c.at, left));
        }
        u64 letters = 0, visible = 0, foreign = 0;
        for (int half = 0; half < 64; half += 32) {
            __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(block + half));
            __m256i lower = bytes | (between(bytes, 'A', 'Z') & _mm256_set1_epi8(32));
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(c.out + half), lower);
            letters |= bits_of(between(lower, 'a', 'z') | between(bytes, '0', '9') | between(bytes, '_', '_')) << half;
            visible |= bits_of(between(bytes, '!', '~')) << half;
            foreign |= bits_of(bytes) << half;
        }
        taken = std::min<size_t>(left, _tzcnt_u64(foreign));
        if (!taken) break;
        u64 symbols = visible & ~letters;
        u64 after_letter = letters << 1 | (c.open == Letter), after_symbol = symbols << 1 | (c.open == Single);
        auto within = static_cast<unsigned>(taken);
        c.starts = write_positions(_bzhi_u64((letters & ~after_letter) | symbols, within), c.offset(), c.starts);
        c.ends = write_positions(_bzhi_u64((after_letter & ~letters) | after_symbol, within), c.offset(), c.ends);
        c.open = static_cast<Kind>((letters >> (taken - 1) & 1) * Letter + (symbols >> (taken - 1) & 1) * Single);
        c.at += taken;
        c.out += taken;
    }
    return {c.at, c.end, c.base, c.out, c.starts, c.ends, c.open};
}
#endif

}  // namespace

void Tokens::split(std::string_view text, bool vectors) {
    if (text.size() > kMaxTextBytes) throw std::length_error("a text is too long to tokenise");
    folded_.reserve(3 * text.size() + 2 * kBlock);
    starts_.reserve(text.size() + kBlock);
    ends_.reserve(text.size() + kBlock);
    auto* bytes = reinterpret_cast<const u8*>(text.data());
    Cursor c{bytes, bytes + text.size(), folded_.data(), folded_.data(), starts_.data(), ends_.data()};
    while (c.at < c.end) {
#ifdef __x86_64__
        if (vectors && has_avx2()) {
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

void Tokens::keep_whole(std::string_view text) {
    if (text.size() > kMaxTextBytes) throw std::length_error("a value is too long to count");
    folded_.reserve(text.size() + kHashPadding);
    starts_.zero(1);
    ends_.resize(1);
    ends_[0] = static_cast<u32>(text.size());
    hash_all(!text.empty(), std::ranges::copy(text, folded_.data()).out);
}

void Tokens::hash_all(size_t count, char* end) {
    std::memset(end, 0, kHashPadding);
    keys_.resize(count);
    vectorised([count, keys = keys_.data(), folded = folded_.data(), starts = starts_.data(), ends = ends_.data()] {
        for (size_t i = 0; i < count; ++i) keys[i] = hash_padded(folded + starts[i], ends[i] - starts[i]);
    });
}

}  // namespace tally
