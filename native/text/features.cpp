// Makes the keys of pairs and subwords, and gathers a text's distinct features.
#include "text/features.hpp"

namespace tally {

void make_pairs(std::span<const u64> words, u64 buckets, Buffer<u64>& pairs) {
    pairs.clear();
    if (words.empty()) return;
    u64* out = pairs.extend(words.size() + 1);
    u64 left = kEdge;
    for (u64 right : words) {
        *out++ = pair_key(left, right);
        left = right;
    }
    *out = pair_key(left, kEdge);
    if (buckets)
        for (u64& pair : pairs) pair = bucket_key(pair, buckets);
}

void append_subwords(std::string_view word, Buffer<u64>& subwords) {
    constexpr size_t kMostCharacters = 30, kMostBytes = 4 * kMostCharacters;
    if (word.size() < 2 || word.size() > kMostBytes) return;
    char marked[kMostBytes + 2 + kHashPadding];
    marked[0] = '<';
    std::memcpy(marked + 1, word.data(), word.size());
    std::memset(marked + 1 + word.size(), '>', 1 + kHashPadding);

    // Find where each character starts. The count includes the two brackets.
    size_t starts[kMostBytes + 3];
    size_t characters = 0;
    for (size_t i = 0; i < word.size() + 2; ++i) {
        starts[characters] = i;
        characters += (marked[i] & 0xc0) != 0x80;
    }
    if (characters < 2 + 2 || characters > kMostCharacters + 2) return;
    starts[characters] = word.size() + 2;

    // There are (n - 2) + (n - 3) + (n - 4) pieces of n characters.
    u64* first = subwords.extend(3 * characters - 9);
    u64* out = first;
    auto add_piece = [&](size_t start, size_t length) __attribute__((always_inline)) {
        return *out++ = hash_padded(marked + starts[start], starts[start + length] - starts[start]);
    };
    // A longer piece can repeat only if one of three characters does. Those go through a small Bloom filter.
    u64 seen_low = 0, seen_high = 0, may_repeat = 0;
    auto add_shortest = [&](size_t start) __attribute__((always_inline)) {
        const u64 key = add_piece(start, 3);
        may_repeat |= (seen_low >> (key & 63)) & (seen_high >> (key >> 58));
        seen_low |= u64{1} << (key & 63);
        seen_high |= u64{1} << (key >> 58);
    };
    for (size_t start = 0; start + 5 <= characters; ++start) {
        add_shortest(start);
        add_piece(start, 4);
        add_piece(start, 5);
    }
    add_shortest(characters - 4);
    add_piece(characters - 4, 4);
    add_shortest(characters - 3);

    if (!(may_repeat & 1)) return;
    u64* end = first;
    for (const u64 key : std::span(first, out))
        if (std::find(first, end, key) == end) *end++ = key;
    subwords.resize(static_cast<size_t>(end - subwords.data()));
}

u64 fingerprint(const TokenList& tokens) {
    u64 state = kEdge;
    for (u64 key : tokens.keys()) state = mix(state ^ key, kSalt2);
    return state;
}

void TextFeatures::read(std::string_view text, const FeatureConfig& config) {
    config.tokenise(text, tokens_);
    KeyBag& words = bags_[Words];
    words.fill(tokens_.keys());
    make_pairs(config.pairs ? tokens_.keys() : std::span<const u64>(), config.buckets, pairs_);
    bags_[Pairs].fill(pairs_);

    subwords_.clear();
    subword_starts_.zero(1);
    for (size_t i = 0; i < words.size(); ++i) {
        if (config.subwords) append_subwords(word(i), subwords_);
        subword_starts_.push(subwords_.size());
    }
    KeyBag& distinct_subwords = bags_[Subwords];
    distinct_subwords.reset(subwords_.size());
    subword_occurrences_.zero(subwords_.size());
    for (size_t i = 0; i < words.size(); ++i) {
        for (u64 key : subwords(i)) {
            const u32 index = distinct_subwords.add(key, i);
            subword_occurrences_[index] += words.count(i);
        }
    }
}

}  // namespace tally
