// DecodedFeatures, a cache of the entry terms of one family's features, at their full counts.
//
// Leaving a text out changes only the entries of its own classes. All the others are the same for every text
// that holds the feature, so they are decoded just once. An entry's terms depend only on its class and its
// count, and most counts are small whole numbers. So a feature holds only a code for each entry, which is an
// index into one list of terms. That keeps the cache small, and fetching from memory is most of its cost.
#pragma once

#include "scoring/auto_terms.hpp"

namespace tally {

struct DecodedEntry {
    Float4 terms;  // Its two logarithms, q and n.
    double rows;
    u32 label;
};

// The codes of a feature's entries follow it in memory, in the order of their classes.
struct DecodedFeature {
    u64 key;
    FeatureSums sums;
    u32 size;
    // The class that was last sought, and the position and code of its entry. The position is `size` if the
    // feature has no entry for the class.
    u32 sought, found, found_code;

    u32* codes() { return reinterpret_cast<u32*>(this + 1); }
};

class DecodedFeatures {
  public:
    // A feature is wide if it may have more entries than this. The cache would not have room for those.
    static constexpr size_t kMostEntries = 128;

    // `text_bytes` is the size of all the texts, from which the cache guesses how much room it will need.
    DecodedFeatures(const CountTable& table, const ClassSizes& sizes, size_t text_bytes);

    // Sets `found` to each key's feature, and lists the positions of the wide ones. The keys must be
    // distinct. A feature that is wide or unknown is null. The features are valid until the next call of any
    // method that decodes.
    void find(std::span<const u64> keys, Buffer<DecodedFeature*>& found, Buffer<u32>& wide);

    // Decodes a wide feature, which is not kept.
    DecodedFeature& decode_wide(u64 key);

    // Sets `feature.found` and `feature.found_code`. It is quickest if the class is the same as last time.
    [[gnu::always_inline]] void seek(DecodedFeature& feature, u32 label) const {
        if (feature.sought == label) return;
        const u32* codes = feature.codes();
        u32 at = 0;
        for (u32 size = feature.size; size > 1; size -= size / 2)
            at += (size / 2) & -u32{entries[codes[at + size / 2]].label <= label};
        feature.sought = label;
        feature.found_code = feature.size ? codes[at] : 0;
        feature.found = feature.size && entries[codes[at]].label == label ? at : feature.size;
    }

    Buffer<DecodedEntry> entries;  // By code. A caller may add some, if it then takes them off again.

  private:
    static constexpr u32 kNone = ~u32{0};

    DecodedEntry make_entry(u32 label, double rows) const;
    DecodedFeature& get_feature(size_t place) const {
        return *reinterpret_cast<DecodedFeature*>(&words_[place]);
    }
    void make_room(size_t new_features);
    void decode(u64 key, Record record, Buffer<u64>& words);
    u32& find_slot(u64 key) const;

    const CountTable& table_;
    const ClassSizes& sizes_;
    size_t shared_counts_;  // The whole counts from 1 to this have the first codes, for every class.
    size_t kept_entries_;   // Any entries after these belong to the last wide feature.

    // The features with their codes. A feature's place is the index of its first word, and is never 0.
    Buffer<u64> words_, wide_words_;
    size_t features_ = 0;
    Buffer<u32> slots_;  // A hash table of places. A free slot holds 0.
    int shift_ = 63;

    // The place of each key of the present call, and the keys that were not cached.
    Buffer<u32> places_, new_positions_;
    Buffer<u64> new_keys_;
    Buffer<Record> new_records_;
};

}  // namespace tally
