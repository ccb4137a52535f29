// Any bytes as a text: the vector path and the portable path give the same tokens, and every family is made.
#include "check.hpp"
#include "features.hpp"

using namespace tally;

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    Tokens fast, portable;  // New each time, since room left by a longer text would hide an overrun.
    fast.split(text, true);
    portable.split(text, false);
    CHECK(std::ranges::equal(fast.keys(), portable.keys()));
    for (size_t i = 0; i < fast.size(); ++i) {
        CHECK(!fast.spelling(i).empty() && fast.spelling(i) == portable.spelling(i));
        CHECK(fast.keys()[i] == hash(fast.spelling(i)));
    }

    Features features;
    features.read(text, {.pairs = true, .subwords = true, .buckets = size % 3});
    CHECK(features.pairs().size() == fast.size() + (fast.size() > 0));
    Buffer<u64> pieces;
    append_subwords(text, pieces);  // A model file may spell a word with any bytes.
    Tokens whole;
    whole.keep_whole(text);
    CHECK(size ? whole.size() == 1 && whole.keys()[0] == hash(text) : !whole.size());
    return 0;
}
