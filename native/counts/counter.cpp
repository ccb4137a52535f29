// Counts words and pairs.
//
// Counting is limited by cache misses, so the work is arranged to keep each hash table small.
//
// Rows are taken a class at a time, and words are counted as they are read. Even one class has too many pairs
// for the cache, so pairs are first split into partitions by key and then counted a partition at a time.
// Last, the counts are sorted by key and encoded as a table.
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

// A hash table that counts features. Rows must come a class at a time, so that it need index only the current
// class's entries. Entries are numbered from 1.
class FeatureCounter {
  public:
    FeatureCounter() { clear(); }
    void clear() {
        // A hash table that has become much too large is cut down, or it would be slow to clear each time.
        slots_.zero(std::min(slots_.size(), std::bit_ceil(16 * entries_.size())));
        class_start_ = 1;
        entries_.zero(1);
    }
    // A slot that points to an earlier class's entry counts as free, so nothing needs clearing here.
    void start_class() { class_start_ = static_cast<u32>(entries_.size()); }
    std::span<RawEntry> entries() const { return {entries_.data() + 1, entries_.end()}; }

    // Counts `size` occurrences, and sets `numbers[i]` to the number of the entry that occurrence i went to.
    // `get_occurrence(i)` returns the entry that occurrence i would make by itself.
    template <class GetOccurrence>
    [[gnu::always_inline]] void add(size_t size, u32* numbers, GetOccurrence get_occurrence) {
        constexpr size_t kBatch = 128;
        for (size_t from = 0; from < size; from += kBatch) {
            const size_t stop = std::min(size, from + kBatch);
            make_room(stop - from);
            u32* slots = slots_.data();
            RawEntry* entries = entries_.data();
            const size_t mask = slots_.size() - 1;
            const u32 class_start = class_start_;
            auto next = static_cast<u32>(entries_.size());
            for (size_t i = from; i < stop; ++i) __builtin_prefetch(slots + (get_occurrence(i).key & mask));
            for (size_t i = from; i < stop; ++i) {
                const RawEntry occurrence = get_occurrence(i);
                size_t slot = occurrence.key & mask;
                u32 at = slots[slot];
                while (at >= class_start && entries[at].key != occurrence.key) [[unlikely]] {
                    slot = (slot + 1) & mask;
                    at = slots[slot];
                }
                if (at < class_start) {  // The slot is free, so the feature is new to this class.
                    slots[slot] = next;
                    numbers[i] = next;
                    // Copying it whole would take it through the stack, in pieces that stall the processor.
                    entries[next] = {occurrence.key, occurrence.rows, occurrence.rows, occurrence.assignment,
                                     occurrence.spelling};
                    ++next;
                    continue;
                }
                numbers[i] = at;
                RawEntry& entry = entries[at];
                // A row counts once however often it holds the feature. A branch on that would be
                // mispredicted a third of the time, so the amount is looked up.
                const double row_gains[] = {occurrence.rows, 0};
                entry.occurrences += occurrence.rows;
                entry.rows += row_gains[entry.assignment == occurrence.assignment];
                entry.assignment = occurrence.assignment;
            }
            entries_.resize(next);
        }
    }

  private:
    // Makes sure that `more` new entries would leave the hash table at most a quarter full.
    void make_room(size_t more) {
        if (entries_.size() + more > UINT32_MAX) throw std::length_error("a batch has too many features");
        entries_.reserve(entries_.size() + more);
        const size_t needed = 4 * (entries_.size() - class_start_ + more);
        if (needed <= slots_.size()) return;
        slots_.zero(std::bit_ceil(needed));
        const size_t mask = slots_.size() - 1;
        for (u32 at = class_start_; at < entries_.size(); ++at) {
            size_t slot = entries_[at].key & mask;
            while (slots_[slot]) slot = (slot + 1) & mask;
            slots_[slot] = at;
        }
    }

    Buffer<RawEntry> entries_;  // The first is unused, so that 0 in a slot means that it is free.
    Buffer<u32> slots_;
    u32 class_start_ = 1;  // The number of the current class's first entry.
};

// Encodes raw entries as a table. They come a partition at a time, in the order of the partitions' keys.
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
    void add(std::span<const RawEntry> partition, int shared_bits, GetAddress get_address,
             GetSpelling get_spelling) {
        // The sort is stable, so each feature's entries stay in the order of their classes.
        sort_by_key(partition, shared_bits, sorted_, scratch_);
        for (const RawEntry *first = sorted_.begin(), *end = first; first != sorted_.end(); first = end) {
            for (; end != sorted_.end() && end->key == first->key; ++end) {
                const RawEntry* ahead = std::min<const RawEntry*>(end + 16, sorted_.end() - 1);
                __builtin_prefetch(get_address(*ahead));
            }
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
    Buffer<RawEntry> sorted_;
    Buffer<size_t> scratch_;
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
    FeatureCounter counter;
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
            if (position + 2 < size) __builtin_prefetch(texts[row_at(position + 2)].data());
            const i64 row = row_at(position);
            const double weight = assignments.weights[row];
            weights[position] = weight;
            labels[position] = label;
            if (weight == 0) continue;
            config.tokenise(texts[row], tokens);
            const size_t old_entries = counter.entries().size();
            entry_numbers.resize(tokens.size());
            counter.add(tokens.size(), entry_numbers.data(), [=, keys = tokens.keys().data()](size_t i) {
                return RawEntry{keys[i], weight, weight, position, static_cast<u32>(i)};
            });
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
    counter = FeatureCounter();  // This frees its memory.

    // Make the table of words.
    TableBuilder word_table(labels, assignments.classes, word_entries);
    {
        auto get_address = [&](const RawEntry& entry) { return &spellings[entry.spelling]; };
        auto get_spelling = [&](const RawEntry& entry) {
            auto spelling = ByteReader<false>{&spellings[entry.spelling], nullptr}.take_sized();
            return std::string_view(reinterpret_cast<const char*>(spelling.data()), spelling.size());
        };
        words->for_each([&](std::span<const RawEntry> partition) {
            word_table.add(partition, words->shared_bits(), get_address, get_spelling);
        });
        words.reset();
    }
    std::vector<CountTable> tables{word_table.finish()};
    if (!config.pairs) return tables;

    // Count the pairs and make their table. Within a partition, they are still in the order of their classes.
    TableBuilder pair_table(labels, assignments.classes, bytes / 12);
    auto get_address = [&](const RawEntry& entry) {
        return reinterpret_cast<const char*>(&word_keys[entry.spelling]);
    };
    auto get_spelling = [&](const RawEntry& entry) {
        return std::string_view(get_address(entry), spells_pairs ? sizeof(u64) : 0);
    };
    pairs.for_each([&](std::span<const PairOccurrence> rest) {
        counter.clear();
        while (!rest.empty()) {
            const size_t class_end = order.ends[labels[rest[0].assignment]];
            auto in_later_class = [=](const PairOccurrence& pair) { return pair.assignment >= class_end; };
            const auto in_class =
                static_cast<size_t>(std::ranges::find_if(rest, in_later_class) - rest.begin());
            counter.start_class();
            entry_numbers.resize(in_class);
            counter.add(in_class, entry_numbers.data(), [=, weights = weights.data()](size_t i) {
                const PairOccurrence& pair = rest[i];
                const double weight = weights[pair.assignment];
                return RawEntry{pair.key, weight, weight, pair.assignment, pair.left};
            });
            rest = rest.subspan(in_class);
        }
        pair_table.add(counter.entries(), pairs.shared_bits(), get_address, get_spelling);
    });
    tables.push_back(pair_table.finish());
    return tables;
}

}  // namespace tally
