#include "text/features.hpp"

namespace tally {

void make_pairs(std::span<const u64> words, u64 buckets, Buffer<u64>& pairs) {
    pairs.clear();
    if (words.empty()) return;
    u64* out = pairs.extend(words.size() + 1);
    u64 left = kEdge;
    for (u64 right : words) *out++ = pair_key(std::exchange(left, right), right);
    *out = pair_key(left, kEdge);
    if (buckets)
        for (u64& pair : pairs) pair = bucket_key(pair, buckets);
}

void append_subwords(std::string_view word, Buffer<u64>& pieces) {
    constexpr size_t kLongest = 30, kMostBytes = 4 * kLongest;
    if (word.size() < 2 || word.size() > kMostBytes) return;
    char marked[kMostBytes + 2 + kHashPadding];
    marked[0] = '<';
    std::memcpy(marked + 1, word.data(), word.size());
    std::memset(marked + 1 + word.size(), '>', 1 + kHashPadding);
    size_t starts[kMostBytes + 3], characters = 0;
    for (size_t i = 0; i < word.size() + 2; ++i) {
        starts[characters] = i;
        characters += (marked[i] & 0xc0) != 0x80;
    }
    if (characters < 2 + 2 || characters > kLongest + 2) return;
    starts[characters] = word.size() + 2;

    u64 *first = pieces.extend(3 * characters - 9), *out = first;
    for (size_t length = 3; length <= 5; ++length)
        for (size_t i = 0; i + length <= characters; ++i)
            *out++ = hash_padded(marked + starts[i], starts[i + length] - starts[i]);
    bool repeats = false;  // A longer piece repeats only where one of three characters does.
    for (size_t i = 1; i + 3 <= characters; ++i)
        for (size_t j = 0; j < i; ++j) repeats |= first[i] == first[j];
    if (repeats) {
        std::sort(first, out);
        pieces.resize(static_cast<size_t>(std::unique(first, out) - pieces.data()));
    }
}

u64 fingerprint(const Tokens& tokens) {
    u64 state = kEdge;
    for (u64 key : tokens.keys()) state = mix(state ^ key, kSalt2);
    return state;
}

void Features::read(std::string_view text, const Reading& reading) {
    reading.read(text, tokens_);
    Bag &words = bags_[Words], &pieces = bags_[Subwords];
    words.fill(tokens_.keys());
    make_pairs(reading.pairs ? tokens_.keys() : std::span<const u64>(), reading.buckets, pairs_);
    bags_[Pairs].fill(pairs_);

    pieces_.clear();
    piece_starts_.zero(1);
    for (size_t i = 0; i < words.size(); ++i) {
        if (reading.subwords) append_subwords(word(i), pieces_);
        piece_starts_.push(pieces_.size());
    }
    pieces.reset(pieces_.size());
    piece_occurrences_.zero(pieces_.size());
    for (size_t i = 0; i < words.size(); ++i)
        for (u64 key : subwords(i)) piece_occurrences_[pieces.add(key, i)] += words.count(i);
}

}  // namespace tally
