// Looks features up in the cache, and decodes those that it lacks.
#include "scoring/decoded_features.hpp"

namespace tally {

namespace {

constexpr size_t kMostBytes = size_t{24} << 20;  // Beyond this, the cache is emptied.
constexpr size_t kSharedEntries = 8192, kFewestSharedCounts = 4, kMostSharedCounts = 64;

size_t count_words(size_t entries) {
    return sizeof(DecodedFeature) / sizeof(u64) + (entries + 1) / 2;
}

}  // namespace

DecodedFeatures::DecodedFeatures(const CountTable& table, const ClassSizes& sizes, size_t text_bytes)
    : table_(table),
      sizes_(sizes),
      shared_counts_(std::clamp(kSharedEntries / sizes.classes, kFewestSharedCounts, kMostSharedCounts)),
      kept_entries_(shared_counts_ * sizes.classes) {
    for (size_t rows = 1; rows <= shared_counts_; ++rows)
        for (u32 label = 0; label < sizes.classes; ++label) entries.push(make_entry(label, double(rows)));
    words_.reserve(std::min(2 * text_bytes, kMostBytes / sizeof(u64)));
    words_.resize(1);
}

void DecodedFeatures::find(std::span<const u64> keys, Buffer<DecodedFeature*>& found, Buffer<u32>& wide) {
    make_room(keys.size());
    places_.resize(keys.size());
    new_keys_.resize(keys.size());
    new_positions_.resize(keys.size());
    for (const u64 key : keys) __builtin_prefetch(&slots_[key >> shift_]);
    for (const u64 key : keys) {
        const u64* likely = &words_[slots_[key >> shift_]];
        __builtin_prefetch(likely);
        __builtin_prefetch(likely + 8);
    }
    size_t n_new = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
        places_[i] = find_slot(keys[i]);
        new_keys_[n_new] = keys[i];
        new_positions_[n_new] = static_cast<u32>(i);
        n_new += places_[i] == 0;
    }

    table_.find({new_keys_.data(), n_new}, new_records_);
    wide.clear();
    for (size_t i = 0; i < n_new; ++i) {
        const Record record = new_records_[i];
        if (std::min(record.entries.size(), sizes_.classes) > kMostEntries) {
            wide.push(new_positions_[i]);
        } else if (record) {
            if (words_.size() >= kNone) throw std::length_error("a text has too many features");
            places_[new_positions_[i]] = find_slot(new_keys_[i]) = static_cast<u32>(words_.size());
            decode(new_keys_[i], record, words_);
            ++features_;
        }
    }
    kept_entries_ = entries.size();
    found.resize(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) found[i] = places_[i] ? &get_feature(places_[i]) : nullptr;
    // Texts come in the order of their classes, so the entry that was last found is likely to be sought
    // again.
    for (const DecodedFeature* feature : found)
        if (feature) __builtin_prefetch(entries.data() + feature->found_code);
}

DecodedFeature& DecodedFeatures::decode_wide(u64 key) {
    entries.resize(kept_entries_);
    wide_words_.clear();
    decode(key, table_.find(key), wide_words_);
    return *reinterpret_cast<DecodedFeature*>(wide_words_.data());
}

DecodedEntry DecodedFeatures::make_entry(u32 label, double rows) const {
    float terms[4];
    sizes_.scale_rows(label, rows, sizes_.scales[label], terms + 2);
    take_logs(terms + 2, terms, 1);
    return {load<Float4>(terms), rows, label};
}

// Keeps the cache within its size, and its hash table at most half full.
void DecodedFeatures::make_room(size_t new_features) {
    const size_t shared = shared_counts_ * sizes_.classes;
    if (words_.size() * sizeof(u64) + (kept_entries_ - shared) * sizeof(DecodedEntry) > kMostBytes) {
        words_.resize(1);
        slots_.zero(slots_.size());
        features_ = 0;
        kept_entries_ = shared;
    }
    entries.resize(kept_entries_);
    const size_t most = features_ + new_features;
    if (2 * most < slots_.size()) return;
    shift_ = std::countl_zero(4 * u64{most} + 15);
    slots_.zero(size_t{1} << (64 - shift_));
    for (size_t place = 1; place < words_.size(); place += count_words(get_feature(place).size)) {
        size_t slot = get_feature(place).key >> shift_;
        while (slots_[slot]) slot = (slot + 1) & (slots_.size() - 1);
        slots_[slot] = static_cast<u32>(place);
    }
}

// Appends a feature to `words`.
void DecodedFeatures::decode(u64 key, Record record, Buffer<u64>& words) {
    const size_t place = words.size(), classes = sizes_.classes;
    void* room = words.extend(count_words(std::min(record.entries.size(), classes)));
    auto& feature = *new (room) DecodedFeature{key, {}, 0, kNone, 0, 0};
    u32* codes = feature.codes();
    const auto most_shared = static_cast<double>(shared_counts_);
    FeatureSums sums;
    for_each_entry(record, classes, sums, [&](Entry entry) __attribute__((always_inline)) {
        const auto whole = static_cast<i64>(std::clamp(entry.rows, 1.0, most_shared));
        size_t code = static_cast<size_t>(whole - 1) * classes + entry.label;
        if (static_cast<double>(whole) != entry.rows) [[unlikely]] {
            code = entries.size();
            entries.push(make_entry(entry.label, entry.rows));
        }
        *codes++ = static_cast<u32>(code);
        sums.add(entries[code].terms[2], entries[code].terms[3]);
    });
    feature.sums = sums;
    feature.size = static_cast<u32>(codes - feature.codes());
    words.resize(place + count_words(feature.size));
}

// Returns the slot that holds a key, or the free one where it belongs.
inline u32& DecodedFeatures::find_slot(u64 key) const {
    size_t slot = key >> shift_;
    while (slots_[slot] && get_feature(slots_[slot]).key != key) slot = (slot + 1) & (slots_.size() - 1);
    return slots_[slot];
}

}  // namespace tally
