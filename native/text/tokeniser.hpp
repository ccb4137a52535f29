// Splits text into tokens, which are case-folded, decomposed and hashed. See docs/reference/columns.md.
#pragma once

#include <string_view>

#include "text/hash.hpp"

namespace tally {

// Folding can triple the size of a text, and offsets into the folded text have 32 bits.
constexpr size_t kMaxTextBytes = size_t{1} << 30;

// The tokens of one text at a time. Using one list for many texts saves allocating memory for each.
class TokenList {
  public:
    // Without `simd`, every byte takes the portable path, which gives the same tokens.
    void split(std::string_view text, bool simd = true);
    // Takes the text unchanged as a single token, or as none if it is empty. Categories are read this way.
    void keep_whole(std::string_view text);

    size_t size() const { return keys_.size(); }
    std::span<const u64> keys() const { return keys_; }
    std::string_view spelling(size_t i) const { return {folded_.data() + starts_[i], ends_[i] - starts_[i]}; }
    size_t total_bytes() const {
        size_t total = 0;
        for (size_t i = 0; i < size(); ++i) total += ends_[i] - starts_[i];
        return total;
    }

  private:
    // Hashes the first `count` tokens. `end` is the end of the folded text, where padding is written.
    void hash_all(size_t count, char* end);

    Buffer<char> folded_;
    Buffer<u32> starts_, ends_;  // Each token's offsets in `folded_`.
    Buffer<u64> keys_;
};

}  // namespace tally
