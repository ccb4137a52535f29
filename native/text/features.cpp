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
    for (size_t length = 3; length <= 5; ++length)
        for (size_t i = 0; i + length <= characters; ++i)
            *out++ = hash_padded(marked + starts[i], starts[i + length] - starts[i]);

    // A longer piece can repeat only if one of three characters does, so only those need comparing.
    bool repeats = false;
    for (size_t i = 1; i + 3 <= characters; ++i)
        for (size_t j = 0; j < i; ++j) repeats |= first[i] == first[j];
    if (repeats) {
        std::sort(first, out);
        subwords.resize(static_cast<size_t>(std::unique(first, out) - subwords.data()));
    }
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
