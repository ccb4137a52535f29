// Text to tokens: case-folded, decomposed, and hashed.
#pragma once

#include <string_view>

#include "text/hash.hpp"

namespace tally {

constexpr size_t kMaxTextBytes = size_t{1} << 30;  // Folding can triple a text, and offsets are 32 bits.

// The tokens of one text at a time. Reuse it, to reuse its memory.
class Tokens {
  public:
    // Without `vectors`, every byte takes the portable path, which gives the same tokens.
    void split(std::string_view text, bool vectors = true);
    // The text as it is, as a single token, or none if it is empty: how a category is read.
    void keep_whole(std::string_view text);

    size_t size() const { return keys_.size(); }
    std::span<const u64> keys() const { return keys_; }
    std::string_view spelling(size_t i) const { return {folded_.data() + starts_[i], ends_[i] - starts_[i]}; }
    size_t bytes() const {
        size_t total = 0;
        for (size_t i = 0; i < size(); ++i) total += ends_[i] - starts_[i];
        return total;
    }

  private:
    void hash_all(size_t count, char* end);

    Buffer<char> folded_;
    Buffer<u32> starts_, ends_;
    Buffer<u64> keys_;
};

}  // namespace tally
