// Counts words, pairs and subwords.
//
// Counting is limited by cache misses, so the work is arranged to keep each hash table small.
//
// Rows are taken a class at a time, and words are counted as they are read. Even one class has too many pairs
// for the cache, so pairs are first split into partitions by key and then counted a partition at a time.
// Last, the counts are sorted by key and encoded as a table.
#include "counts/counter.hpp"

#include <numeric>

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
    u32 left;  // The number of its left word's entry, or 0 for the start of the text.
};

// A hash table that counts features. Rows must come a class at a time, so that it need index only the current
// class's entries. Entries are numbered from 1.
class FeatureCounter {
  public:
    explicit FeatureCounter(size_t expected = 0) {
        entries_.reserve(expected);
        clear();
    }
    void clear() {
        class_start_ = 1;
        entries_.zero(1);
        slots_.zero(slots_.size());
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
                    entries[next] = occurrence;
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
    FeatureCounter counter(bytes / 32);
    Partitions<PairOccurrence> pairs(config.pairs ? bytes / 4 : 0, 0);
    TokenList tokens;
    Buffer<u8> spellings;
    Buffer<u64> pair_keys;
    Buffer<u32> entry_numbers;
    Buffer<u32> labels(size);  // These two are by position in the order of counting.
    Buffer<double> weights(size);
    u32 position = 0;
    for (u32 label = 0; label < assignments.classes; ++label) {
        counter.start_class();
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
            // The numbers start one place in, so that `entry_numbers[i]` is the left word of pair i.
            entry_numbers.resize(tokens.size() + 1);
            entry_numbers[0] = 0;
            counter.add(tokens.size(), entry_numbers.data() + 1, [=, keys = tokens.keys().data()](size_t i) {
                return RawEntry{keys[i], weight, weight, position, static_cast<u32>(i)};
            });
            // Only new entries need a spelling. Until now, that field has held the index of their token.
            for (RawEntry& entry : counter.entries().subspan(old_entries))
                entry.spelling = save_spelling(tokens.spelling(entry.spelling), spellings);
            if (!config.pairs) continue;
            make_pairs(tokens.keys(), config.buckets, pair_keys);
            for (size_t i = 0; i < pair_keys.size(); ++i)
                pairs.add({pair_keys[i], position, entry_numbers[i]});
        }
    }

    // Make the table of words.
    TableBuilder word_table(labels, assignments.classes, counter.entries().size());
    Buffer<u64> word_keys;  // By entry number. These are the spellings of the pairs.
    word_keys.push(kEdge);
    {
        Partitions<RawEntry> words(counter.entries().size(), 0);
        for (const RawEntry& entry : counter.entries()) {
            words.add(entry);
            word_keys.push(entry.key);
        }
        counter = FeatureCounter();  // This frees its memory.
        auto get_address = [&](const RawEntry& entry) { return &spellings[entry.spelling]; };
        auto get_spelling = [&](const RawEntry& entry) {
            auto spelling = ByteReader<false>{&spellings[entry.spelling], nullptr}.take_sized();
            return std::string_view(reinterpret_cast<const char*>(spelling.data()), spelling.size());
        };
        words.for_each([&](std::span<const RawEntry> partition) {
            word_table.add(partition, words.shared_bits(), get_address, get_spelling);
        });
    }
    std::vector<CountTable> tables{word_table.finish()};
    if (!config.pairs) return tables;

    // Count the pairs and make their table. Within a partition, they are still in the order of their classes.
    TableBuilder pair_table(labels, assignments.classes, bytes / 12);
    auto get_address = [&](const RawEntry& entry) {
        return reinterpret_cast<const char*>(&word_keys[entry.spelling]);
    };
    auto get_spelling = [&](const RawEntry& entry) {
        // A bucket holds many pairs, so it has no spelling.
        return std::string_view(get_address(entry), config.buckets ? 0 : sizeof(u64));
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

CountTable count_subwords(const CountTable& words) {
    // A subword's key, and the counts of one word that holds it.
    struct SubwordUse {
        u64 key;
        const u8* entries;  // This points to the size that comes before the word's entries.

        Record record() const { return {{}, ByteReader<false>{entries, nullptr}.take_sized()}; }
    };
    const auto source = words.merge_runs();
    // A word has about twenty subwords, and listing all of them for a large vocabulary takes too much memory.
    // So there are several sweeps over the words, each for the subwords whose keys have one prefix.
    const int prefix_bits = static_cast<int>(std::bit_width(source->size() >> 18));
    std::vector<double> rows(words.classes()), occurrences(words.classes());
    SortedRun run;
    run.reserve(6 * source->size(), 4 * source->bytes().size());
    Buffer<u64> subwords;
    Buffer<SubwordUse> sorted;
    Buffer<size_t> scratch;
    EntrySums sums(words.classes());
    for (u64 prefix = 0; prefix < u64{1} << prefix_bits; ++prefix) {
        Partitions<SubwordUse> uses(20 * source->size() >> prefix_bits, prefix_bits);
        for (size_t i = 0; i < source->size(); ++i) {
            const Record word = source->record(i);
            const auto* entries = reinterpret_cast<const u8*>(word.spelling.data() + word.spelling.size());
            subwords.clear();
            append_subwords(word.spelling, subwords);
            // The shift is in two steps because there may be no prefix, and a shift by 64 is undefined.
            for (u64 key : subwords)
                if (key >> 1 >> (63 - prefix_bits) == prefix) uses.add({key, entries});
            if (prefix != 0) continue;  // The first sweep also adds up each class's totals.
            const auto times = static_cast<double>(subwords.size());
            word.for_each([&](Entry entry) {
                rows[entry.label] += times * entry.rows;
                occurrences[entry.label] += times * entry.occurrences;
            });
        }
        uses.for_each([&](std::span<const SubwordUse> partition) {
            sort_by_key(partition, uses.shared_bits(), sorted, scratch);
            for (size_t first = 0, end = 0; first < sorted.size(); first = end) {
                const u64 key = sorted[first].key;
                for (; end < sorted.size() && sorted[end].key == key; ++end)
                    __builtin_prefetch(sorted[std::min(end + 16, sorted.size() - 1)].entries);
                if (end == first + 1) {  // Only one word holds the subword, so its bytes can be copied.
                    run.append(key, sorted[first].record());
                    continue;
                }
                for (size_t i = first; i < end; ++i)
                    sorted[i].record().for_each([&](Entry entry) { sums.add(entry); });
                run.write(key, {}, words.classes(), [&](EntryWriter& writer) { sums.flush(writer); });
            }
        });
    }
    run.finish();
    return {std::move(run), std::move(rows), std::move(occurrences)};
}

}  // namespace tally
