// Makes the three families of features from a text's tokens: words, pairs of words, and subwords.
#pragma once

#include <array>

#include "text/tokeniser.hpp"

namespace tally {

enum Family : int { Words, Pairs, Subwords };
constexpr int kFamilies = 3;

using StringSpan = std::span<const std::string_view>;

// How a column's cells become features. Words are always read, since the other families come from them.
struct FeatureConfig {
    bool whole = false;  // The whole cell is one token, as a category is.
    bool pairs = false;
    bool subwords = false;
    u64 buckets = 0;  // How many buckets the pairs are hashed into, or 0 to keep every pair apart.

    void tokenise(std::string_view text, TokenList& tokens) const {
        if (whole) {
            tokens.keep_whole(text);
        } else {
            tokens.split(text);
        }
    }
};

// Sets `pairs` to the keys of each two neighbours, with a pair at each edge of the text. So n words make
// n + 1 pairs, except that no words make none.
void make_pairs(std::span<const u64> words, u64 buckets, Buffer<u64>& pairs);

// Appends the keys of a word's subwords: the distinct pieces of 3 to 5 characters of `<word>`. Only a word of
// 2 to 30 characters has any.
void append_subwords(std::string_view word, Buffer<u64>& subwords);

// Hashes the tokens in order. Texts that no model can tell apart have the same fingerprint.
u64 fingerprint(const TokenList& tokens);

// A token's weight in the fraction of a text that a model knows. Knowing a text's punctuation says nothing
// about knowing its language, so punctuation weighs so little that it matters only if there is nothing else.
inline float token_mass(std::string_view token) {
    auto is_alphanumeric = [](unsigned c) { return c - '0' < 10 || (c | 32) - 'a' < 26; };
    return token.size() == 1 && !is_alphanumeric(static_cast<u8>(token[0])) ? 0x1p-24f : 1.0f;
}

// The distinct keys of a list, in the order in which they first appear, and how often each does.
class KeyBag {
  public:
    // Empties the bag, and makes room for `most` keys. The bag does not grow by itself.
    void reset(size_t most) {
        shift_ = std::countl_zero(4 * u64{most} + 15);
        slots_.zero(size_t{1} << (64 - shift_));
        size_ = 0;
        keys_.reserve(most + 2);
        counts_.reserve(most + 1);
        firsts_.reserve(most + 1);
    }

    // Counts a key and returns its index. The bag keeps the `position` of the key's first appearance.
    [[gnu::always_inline]] u32 add(u64 key, size_t position, u32 count = 1) {
        // New and repeated keys are too mixed for a branch to be predicted. So a free slot leads to a copy of
        // the key, which ends the search as a match does, and every key is written down as if it were new.
        const size_t size = size_, mask = slots_.size() - 1;
        keys_[0] = keys_[size + 1] = key;
        size_t slot = key >> shift_;
        while (keys_[slots_[slot]] != key) [[unlikely]]
            slot = (slot + 1) & mask;
        const u32 found = slots_[slot], is_new = found == 0;
        const u32 index = found - 1 + (-is_new & static_cast<u32>(size + 1));
        slots_[slot] = index + 1;
        firsts_[size] = static_cast<u32>(position);
        counts_[size] = 0;
        counts_[index] += count;
        size_ = size + is_new;
        return index;
    }

    // Replaces the bag's contents with these keys.
    void fill(std::span<const u64> keys) {
        reset(keys.size());
        KeyBag local = std::move(*this);  // The members of a local stay in registers.
        for (size_t i = 0; i < keys.size(); ++i) local.add(keys[i], i);
        *this = std::move(local);
    }

    // Finds the index of a key, which must be in the bag.
    u32 find(u64 key) { return add(key, 0, 0); }

    size_t size() const { return size_; }
    std::span<const u64> keys() const { return {keys_.data() + 1, size_}; }
    u32 count(size_t index) const { return counts_[index]; }
    u32 first_position(size_t index) const { return firsts_[index]; }

  private:
    Buffer<u32> slots_;  // A hash table. A slot holds one more than a key's index, or 0 if it is free.
    Buffer<u32> counts_, firsts_;
    Buffer<u64> keys_;  // The keys start at the second element.
    size_t size_ = 0;
    int shift_ = 0;
};

// The distinct features of one text at a time, and what the text adds to each one's counts.
class TextFeatures {
  public:
    void read(std::string_view text, const FeatureConfig& config);

    const TokenList& tokens() const { return tokens_; }
    // A family's distinct features. Every `index` below is an index into one of these bags.
    KeyBag& bag(int family) { return bags_[family]; }
    std::string_view word(size_t index) const { return tokens_.spelling(bags_[Words].first_position(index)); }
    // The keys of all the pairs in the order of the text, repeats included.
    std::span<const u64> pairs() const { return pairs_; }
    // The keys of one word's subwords.
    std::span<const u64> subwords(size_t index) const {
        return {subwords_.data() + subword_starts_[index], subwords_.data() + subword_starts_[index + 1]};
    }
    // What the text adds to a feature's count of rows. That is 1, except that a subword counts once for each
    // distinct word that holds it.
    u32 presence(int family, size_t index) const {
        return family == Subwords ? bags_[family].count(index) : 1;
    }
    u32 occurrences(int family, size_t index) const {
        return family == Subwords ? subword_occurrences_[index] : bags_[family].count(index);
    }

  private:
    TokenList tokens_;
    std::array<KeyBag, kFamilies> bags_;
    Buffer<u64> pairs_, subwords_;
    Buffer<size_t> subword_starts_;
    Buffer<u32> subword_occurrences_;
};

}  // namespace tally
