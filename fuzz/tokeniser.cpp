// Reads arbitrary bytes as a text. The SIMD path and the portable path must give the same tokens, and making
// each family of features must stay within its buffers.
#include "check.hpp"
#include "text/features.hpp"

using namespace tally;

static void check(std::string_view text) {
    const size_t size = text.size();
    // Room left by a longer text would hide an overrun, so these are new each time.
    TokenList fast, portable;
    fast.split(text, true);
    portable.split(text, false);
    CHECK(std::ranges::equal(fast.keys(), portable.keys()));
    for (size_t i = 0; i < fast.size(); ++i) {
        CHECK(!fast.spelling(i).empty() && fast.spelling(i) == portable.spelling(i));
        CHECK(fast.keys()[i] == hash(fast.spelling(i)));
    }

    TextFeatures features;
    features.read(text, {.pairs = true, .subwords = true, .buckets = size % 3});
    CHECK(features.pairs().size() == fast.size() + (fast.size() > 0));
    Buffer<u64> subwords;
    append_subwords(text, subwords);  // A model file may spell a word with any bytes.
    TokenList whole;
    whole.keep_whole(text);
    CHECK(size ? whole.size() == 1 && whole.keys()[0] == hash(text) : !whole.size());
}

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    check({reinterpret_cast<const char*>(data), size});
    // A character that grows as it folds can outrun a buffer's slack only if it is repeated.
    std::vector<char> repeated;
    for (int i = 0; i < 80; ++i) repeated.insert(repeated.end(), data, data + std::min<size_t>(size, 4));
    repeated.shrink_to_fit();
    check({repeated.data(), repeated.size()});
    return 0;
}
