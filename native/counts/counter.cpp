// Counts words and pairs.
//
// Counting is limited by cache misses, so the work is arranged in pieces that fit in the cache.
//
// Rows are taken a class at a time, and words are counted in a hash table as they are read. Even one class
// has too many pairs for the cache, and most of them occur once. So pairs are split into partitions by key,
// and each partition is sorted, which brings the repeats together. Last, the counts are encoded as tables.
#include "counts/counter.hpp"

#include <numeric>
#include <optional>

#include "util/sort.hpp"

namespace tally {

namespace {

// One feature's counts in one class, before they are encoded as an Entry.
struct RawEntry {
    u64 key;
    double rows, occurrences;
    // The last assignment that held the feature, by its position in the order of counting. This gives the
    // class, and shows whether a row has been counted already.
    u32 assignment;
    // Where the spelling is. For a word it is an offset into the saved spellings, and for a pair it is the
    // number of its left word's entry.
    u32 spelling;
};

// One occurrence of a pair, waiting to be counted.
struct PairOccurrence {
    u64 key;
    u32 assignment;
    u32 left;  // The number of its left word's entry, or 0 for the start of the text or in a bucket.
};

// A hash table that counts the words of one class. Entries are numbered from 1.
class WordCounter {
  public:
    WordCounter() { clear(); }
    void clear() {
        // A hash table that has become much too large is cut down, or it would be slow to clear each time.
        slots_.zero(std::min(slots_.size(), std::bit_ceil(16 * entries_.size())));
        entries_.zero(1);
    }
    std::span<RawEntry> entries() const { return {entries_.data() + 1, entries_.end()}; }

    // Counts one row's words, and sets `numbers[i]` to the number of the entry that word i went to. A new
    // entry's `spelling` is the index of its word in the row.
    void add(std::span<const u64> keys, double weight, u32 assignment, u32* numbers) {
        constexpr size_t kBatch = 128;
        // A row counts once however often it holds the word. A branch on that would be mispredicted a third
        // of the time, so the amount is looked up.
        const double row_gains[] = {weight, 0};
        for (size_t from = 0; from < keys.size(); from += kBatch) {
            const size_t stop = std::min(keys.size(), from + kBatch);
            make_room(stop - from);
            u32* slots = slots_.data();
            RawEntry* entries = entries_.data();
            const size_t mask = slots_.size() - 1;
            auto next = static_cast<u32>(entries_.size());
            for (size_t i = from; i < stop; ++i) __builtin_prefetch(slots + (keys[i] & mask));
            for (size_t i = from; i < stop; ++i) __builtin_prefetch(entries + slots[keys[i] & mask]);
            for (size_t i = from; i < stop; ++i) {
                const u64 key = keys[i];
                size_t slot = key & mask;
                u32 at = slots[slot];
                while (at && entries[at].key != key) [[unlikely]] {
                    slot = (slot + 1) & mask;
                    at = slots[slot];
                }
                if (!at) {  // The slot is free, so the word is new to this class.
                    slots[slot] = numbers[i] = next;
                    entries[next++] = {key, weight, weight, assignment, static_cast<u32>(i)};
                    continue;
                }
                numbers[i] = at;
                RawEntry& entry = entries[at];
                entry.occurrences += weight;
                entry.rows += row_gains[entry.assignment == assignment];
                entry.assignment = assignment;
            }
            entries_.resize(next);
        }
    }

  private:
    // Makes sure that `more` new entries would leave the hash table at most a quarter full.
    void make_room(size_t more) {
        if (entries_.size() + more > UINT32_MAX) throw std::length_error("a batch has too many features");
        entries_.reserve(entries_.size() + more);
        const size_t needed = 4 * (entries_.size() + more);
        if (needed <= slots_.size()) return;
        slots_.zero(std::bit_ceil(needed));
        const size_t mask = slots_.size() - 1;
        for (u32 at = 1; at < entries_.size(); ++at) {
            size_t slot = entries_[at].key & mask;
            while (slots_[slot]) slot = (slot + 1) & mask;
            slots_[slot] = at;
        }
    }

    Buffer<RawEntry> entries_;  // The first is unused, so that 0 in a slot means that it is free.
    Buffer<u32> slots_;
};

// Makes an entry for each pair and class. The occurrences must be in the order of their keys, and then of
// their assignments, for which `labels` and `weights` give the class and the weight.
void count_sorted_pairs(std::span<const PairOccurrence> pairs, const u32* labels, const double* weights,
                        Buffer<RawEntry>& entries) {
    entries.resize(pairs.size());
    RawEntry* const out = entries.data();
    size_t count = 0;
    double rows = 0, occurrences = 0;
    PairOccurrence last{pairs.empty() ? 0 : ~pairs[0].key, 0, 0};
    for (const PairOccurrence pair : pairs) {
        // Repeats come too irregularly for a branch to be predicted, so the conditions are used as factors.
        constexpr double kFactors[] = {0, 1};
        const bool same_key = pair.key == last.key;
        const bool same_entry = same_key & (labels[pair.assignment] == labels[last.assignment]);
        const bool same_row = same_key & (pair.assignment == last.assignment);
        rows = rows * kFactors[same_entry] + weights[pair.assignment] * kFactors[!same_row];
        occurrences = occurrences * kFactors[same_entry] + weights[pair.assignment];
        count += !same_entry;
        out[count - 1] = {pair.key, rows, occurrences, pair.assignment, pair.left};
        last = pair;
    }
    entries.resize(count);
}

// Encodes raw entries as a table. They come a partition at a time, in the order of their keys and classes.
class TableBuilder {
  public:
    // `labels` gives the class of each assignment, in the order of counting.
    TableBuilder(const Buffer<u32>& labels, size_t classes, size_t expected)
        : labels_(labels), rows_(classes), occurrences_(classes) {
        run_.reserve(expected, 16 * expected);
    }

    // `get_spelling(entry)` returns an entry's spelling. `get_address(entry)` returns the address that it
    // will read, so that it can be prefetched.
    template <class GetAddress, class GetSpelling>
    void add(std::span<const RawEntry> sorted, GetAddress get_address, GetSpelling get_spelling) {
        const RawEntry* const stop = sorted.data() + sorted.size();
        for (const RawEntry *first = sorted.data(), *end = first; first != stop; first = end) {
            for (; end != stop && end->key == first->key; ++end)
                __builtin_prefetch(get_address(end[std::min<std::ptrdiff_t>(16, stop - end - 1)]));
            auto write_entries = [&](EntryWriter& writer) {
                for (const RawEntry* entry = first; entry != end; ++entry) {
                    const u32 label = labels_[entry->assignment];
                    rows_[label] += entry->rows;
                    occurrences_[label] += entry->occurrences;
                    writer.write({label, entry->rows, entry->occurrences});
                }
            };
            run_.write(first->key, get_spelling(*first), static_cast<size_t>(end - first), write_entries);
        }
    }

    CountTable finish() {
        run_.finish();
        return {std::move(run_), std::move(rows_), std::move(occurrences_)};
    }

  private:
    const Buffer<u32>& labels_;
    std::vector<double> rows_, occurrences_;
    SortedRun run_;
};

// Appends a token's size and bytes to `spellings`, and returns their offset.
u32 save_spelling(std::string_view token, Buffer<u8>& spellings) {
    const size_t start = spellings.size();
    if (start > UINT32_MAX) throw std::length_error("a batch has too many features");
    u8* out = spellings.extend(token.size() + kMostVarintBytes + kHashPadding);
    out = put_varint(token.size(), out);
    if (token.size() <= kHashPadding) {  // A fixed size needs no call, and a token has padding after it.
        std::memcpy(out, token.data(), kHashPadding);
    } else {
        std::memcpy(out, token.data(), token.size());
    }
    spellings.resize(static_cast<size_t>(out - spellings.data()) + token.size());
    return static_cast<u32>(start);
}

// Rows are read out of order, and a text is over before the processor would start to fetch it unasked.
void prefetch_start(std::string_view text) {
    constexpr size_t kLineBytes = 64, kMostBytes = 1024;
    for (size_t at = 0; at < std::min(text.size(), kMostBytes); at += kLineBytes)
        __builtin_prefetch(text.data() + at);
}

// The order of counting: the indices of the assignments, sorted by class.
struct ClassOrder {
    Buffer<u32> indices;
    Buffer<size_t> ends;  // Where each class ends in `indices`.
};

ClassOrder sort_by_class(const LabelAssignments& assignments) {
    Buffer<size_t> ends;
    ends.zero(assignments.classes);
    for (i64 label : assignments.labels) ++ends[label];
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), size_t{0});
    Buffer<u32> indices(assignments.rows.size());
    for (u32 i = 0; i < indices.size(); ++i) indices[ends[assignments.labels[i]]++] = i;
    return {std::move(indices), std::move(ends)};
}

}  // namespace

void LabelAssignments::check(size_t size) const {
    // A negative index becomes a huge one as a u64, so one comparison checks both bounds.
    auto is_row = [&](u64 row) { return row < size; };
    auto is_label = [&](u64 label) { return label < classes; };
    auto is_weight = [](double weight) { return weight == 0 || (weight >= 0x1p-20 && weight < 1e30); };
    const bool valid = rows.size() == labels.size() && weights.size() == size && rows.size() <= INT32_MAX &&
                       std::ranges::all_of(rows, is_row) && std::ranges::all_of(labels, is_label) &&
                       std::ranges::all_of(weights, is_weight);
    if (!valid) throw std::invalid_argument("rows, labels and weights do not match");
}

std::vector<CountTable> count(StringSpan texts, const LabelAssignments& assignments,
                              const FeatureConfig& config) {
    assignments.check(texts.size());
    const ClassOrder order = sort_by_class(assignments);
    const size_t size = order.indices.size();
    auto row_at = [&](size_t position) { return assignments.rows[order.indices[position]]; };
    size_t bytes = 0;
    for (std::string_view text : texts) bytes += text.size();

    // Read the texts. Count their words, and set their pairs aside.
    WordCounter counter;
    std::optional<Partitions<RawEntry>> words(std::in_place, bytes / 16, 0);
    size_t word_entries = 0;  // How many the earlier classes have.
    // A pair is spelled by the key of its left word. A bucket holds many pairs, so it has no spelling.
    const bool spells_pairs = config.pairs && !config.buckets;
    Buffer<u64> word_keys;  // By entry number, counting through all the classes.
    word_keys.push(kEdge);
    Partitions<PairOccurrence> pairs(config.pairs ? bytes / 4 : 0, 0);
    TokenList tokens;
    Buffer<u8> spellings;
    Buffer<u64> pair_keys;
    Buffer<u32> entry_numbers;
    Buffer<u32> labels(size);  // These two are by position in the order of counting.
    Buffer<double> weights(size);
    u32 position = 0;
    for (u32 label = 0; label < assignments.classes; ++label) {
        for (; position < order.ends[label]; ++position) {
            if (position + 4 < size) __builtin_prefetch(&texts[row_at(position + 4)]);
            if (position + 2 < size) prefetch_start(texts[row_at(position + 2)]);
            const i64 row = row_at(position);
            const double weight = assignments.weights[row];
            weights[position] = weight;
            labels[position] = label;
            if (weight == 0) continue;
            config.tokenise(texts[row], tokens);
            const size_t old_entries = counter.entries().size();
            entry_numbers.resize(tokens.size());
            counter.add(tokens.keys(), weight, position, entry_numbers.data());
            // Only new entries need a spelling. Until now, that field has held the index of their token.
            for (RawEntry& entry : counter.entries().subspan(old_entries))
                entry.spelling = save_spelling(tokens.spelling(entry.spelling), spellings);
            if (!config.pairs) continue;
            make_pairs(tokens.keys(), config.buckets, pair_keys);
            for (size_t i = 0; i < pair_keys.size(); ++i) {
                const size_t left = i && spells_pairs ? word_entries + entry_numbers[i - 1] : 0;
                pairs.add({pair_keys[i], position, static_cast<u32>(left)});
            }
        }
        // The class's entries are moved out while they are still in the cache.
        for (const RawEntry& entry : counter.entries()) {
            words->add(entry);
            if (spells_pairs) word_keys.push(entry.key);
        }
        word_entries += counter.entries().size();
        if (word_entries > UINT32_MAX) throw std::length_error("a batch has too many features");
        counter.clear();
    }
    counter = WordCounter();  // This frees its memory.

    // Make the table of words. The sort is stable, so each feature's entries stay in the order of counting.
    Buffer<RawEntry> entries;
    Buffer<size_t> scratch;
    TableBuilder word_table(labels, assignments.classes, word_entries);
    {
        auto get_address = [&](const RawEntry& entry) { return &spellings[entry.spelling]; };
        auto get_spelling = [&](const RawEntry& entry) {
            auto spelling = ByteReader<false>{&spellings[entry.spelling], nullptr}.take_sized();
            return std::string_view(reinterpret_cast<const char*>(spelling.data()), spelling.size());
        };
        words->for_each([&](std::span<const RawEntry> partition) {
            sort_by_key(partition, words->shared_bits(), entries, scratch);
            word_table.add(entries, get_address, get_spelling);
        });
        words.reset();
    }
    std::vector<CountTable> tables{word_table.finish()};
    if (!config.pairs) return tables;

    // Count the pairs and make their table.
    TableBuilder pair_table(labels, assignments.classes, bytes / 12);
    auto get_address = [&](const RawEntry& entry) {
        return reinterpret_cast<const char*>(&word_keys[entry.spelling]);
    };
    auto get_spelling = [&](const RawEntry& entry) {
        return std::string_view(get_address(entry), spells_pairs ? sizeof(u64) : 0);
    };
    Buffer<PairOccurrence> sorted;
    pairs.for_each([&](std::span<const PairOccurrence> partition) {
        sort_by_key(partition, pairs.shared_bits(), sorted, scratch);
        count_sorted_pairs(sorted, labels.data(), weights.data(), entries);
        pair_table.add(entries, get_address, get_spelling);
    });
    tables.push_back(pair_table.finish());
    return tables;
}

}  // namespace tally
