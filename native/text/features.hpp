// Tokens to the three families of features.
#pragma once

#include <array>

#include "text/tokeniser.hpp"

namespace tally {

enum Family : int { Words, Pairs, Subwords };
constexpr int kFamilies = 3;

using Texts = std::span<const std::string_view>;

// How a column's cells become features. Words are always read, since the other families come from them.
struct Reading {
    bool whole = false;  // The cell is one token: a category.
    bool pairs = false, subwords = false;
    u64 buckets = 0;

    void read(std::string_view text, Tokens& tokens) const { whole ? tokens.keep_whole(text) : tokens.split(text); }
};

// Sets `pairs` to the keys of each two neighbours, counting the text's edges. No tokens make no pairs.
void make_pairs(std::span<const u64> words, u64 buckets, Buffer<u64>& pairs);

// Appends the keys of the distinct 3- to 5-character pieces of <word>, if it has 2 to 30 characters.
void append_subwords(std::string_view word, Buffer<u64>& pieces);

// A hash of the tokens in order: equal for texts that no model can tell apart.
u64 fingerprint(const Tokens& tokens);

// What a token adds to the measure of how much of a text is known. Punctuation counts only where
// there is nothing else.
inline float substance(std::string_view token) {
    auto is_alphanumeric = [](unsigned c) { return c - '0' < 10 || (c | 32) - 'a' < 26; };
    return token.size() == 1 && !is_alphanumeric(static_cast<u8>(token[0])) ? 0x1p-24f : 1.0f;
}

// The distinct keys of a list, in the order in which they first appear.
class Bag {
  public:
    // Empties the bag, and makes room for `most` keys.
    void reset(size_t most) {
        shift_ = std::countl_zero(4 * u64{most} + 15);
        slots_.zero(size_t{1} << (64 - shift_));
        keys_.clear();
        keys_.reserve(most);
        counts_.reserve(most);
        firsts_.reserve(most);
    }

    // Returns the key's index. `position` is kept from its first appearance.
    u32 add(u64 key, size_t position, u32 count = 1) {
        size_t slot = key >> shift_;
        for (; slots_[slot]; slot = (slot + 1) & (slots_.size() - 1)) {
            u32 index = slots_[slot] - 1;
            if (keys_[index] == key) return counts_[index] += count, index;
        }
        auto index = static_cast<u32>(keys_.size());
        slots_[slot] = index + 1;
        keys_.push(key);
        counts_[index] = count;
        firsts_[index] = static_cast<u32>(position);
        return index;
    }

    void fill(std::span<const u64> keys) {
        reset(keys.size());
        for (size_t i = 0; i < keys.size(); ++i) add(keys[i], i);
    }

    size_t size() const { return keys_.size(); }
    std::span<const u64> keys() const { return keys_; }
    u32 count(size_t index) const { return counts_[index]; }
    u32 first(size_t index) const { return firsts_[index]; }
    u32 index(u64 key) { return add(key, 0, 0); }  // Of a key that is in the bag.

  private:
    Buffer<u32> slots_, counts_, firsts_;
    Buffer<u64> keys_;
    int shift_ = 0;
};

// All the features of one text at a time, with what the text adds to each one's counts.
class Features {
  public:
    void read(std::string_view text, const Reading& reading);

    const Tokens& tokens() const { return tokens_; }
    Bag& bag(int family) { return bags_[family]; }
    std::string_view word(size_t index) const { return tokens_.spelling(bags_[Words].first(index)); }
    std::span<const u64> pairs() const { return pairs_; }
    std::span<const u64> subwords(size_t word) const {
        return {pieces_.data() + piece_starts_[word], pieces_.data() + piece_starts_[word + 1]};
    }
    // A subword counts once for each distinct word that holds it.
    u32 presence(int family, size_t index) const { return family == Subwords ? bags_[family].count(index) : 1; }
    u32 occurrences(int family, size_t index) const {
        return family == Subwords ? piece_occurrences_[index] : bags_[family].count(index);
    }

  private:
    Tokens tokens_;
    std::array<Bag, kFamilies> bags_;
    Buffer<u64> pairs_, pieces_;
    Buffer<size_t> piece_starts_;
    Buffer<u32> piece_occurrences_;
};

}  // namespace tally
