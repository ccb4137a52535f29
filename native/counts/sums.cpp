// Adds up tables, and works out subwords from words.
//
// Both list the records that they need under the keys that those are to have, a range of keys at a time. The
// list is sorted, and the records that share a key are added up.
#include "counts/sums.hpp"

#include "text/features.hpp"
#include "util/sort.hpp"

namespace tally {

namespace {

// A record that is to be added to the feature `key`.
struct Addend {
    u64 key;
    const u8* bytes;

    Record record() const {
        ByteReader<false> reader{bytes, nullptr};
        return Record::read(reader);
    }
};

// Makes a run of the sums of addends. They come a partition at a time, in the order of the partitions' keys.
class SumWriter {
  public:
    SumWriter(SortedRun& run, size_t classes, bool keeps_spellings)
        : run_(run), sums_(classes), classes_(classes), keeps_spellings_(keeps_spellings) {}

    void add(std::span<const Addend> partition, int shared_bits) {
        sort_by_key(partition, shared_bits, sorted_, scratch_);
        const std::span<const Addend> sorted = sorted_;
        for (size_t first = 0, end = 0; first < sorted.size(); first = end) {
            const u64 key = sorted[first].key;
            for (; end < sorted.size() && sorted[end].key == key; ++end)
                __builtin_prefetch(sorted[std::min(end + 16, sorted.size() - 1)].bytes);
            Record record = sorted[first].record();
            if (!keeps_spellings_) record.spelling = {};
            if (end == first + 1) {  // There is nothing to add, so the bytes can be copied.
                run_.append(key, record);
                continue;
            }
            for (size_t i = first; i < end; ++i)
                sorted[i].record().for_each([&](Entry entry) { sums_.add(entry); });
            run_.write(key, record.spelling, classes_, [&](EntryWriter& writer) { sums_.flush(writer); });
        }
    }

  private:
    SortedRun& run_;
    EntrySums sums_;
    size_t classes_;
    bool keeps_spellings_;
    Buffer<Addend> sorted_;
    Buffer<size_t> scratch_;
};

// Returns a key's first `bits` bits. The shift is in two steps because a shift by 64 is undefined.
u64 prefix_of(u64 key, int bits) {
    return key >> 1 >> (63 - bits);
}

}  // namespace

CountTable add_up(std::span<const CountTable> tables) {
    if (tables.empty()) throw std::invalid_argument("there are no tables to add up");
    const size_t classes = tables[0].classes();
    std::vector<double> rows(classes), occurrences(classes);
    std::vector<std::shared_ptr<const SortedRun>> sources;
    size_t records = 0, bytes = 0;
    for (const CountTable& table : tables) {
        if (table.classes() != classes) throw std::invalid_argument("the tables have different classes");
        for (size_t label = 0; label < classes; ++label) {
            rows[label] += table.rows()[label];
            occurrences[label] += table.occurrences()[label];
        }
        sources.push_back(table.merge_runs());
        records += sources.back()->size();
        bytes += sources.back()->bytes().size();
    }

    SortedRun run;
    run.reserve(records, bytes + classes * kMostEntryBytes);
    SumWriter writer(run, classes, true);
    // A partition has a thousand records or so, and thus stays in the processor's cache.
    const int prefix_bits = static_cast<int>(std::bit_width(records >> 10));
    std::vector<size_t> done(sources.size());  // How many of each source's records have been listed.
    Buffer<Addend> partition;
    for (u64 prefix = 0; prefix < u64{1} << prefix_bits; ++prefix) {
        partition.clear();
        for (size_t source = 0; source < sources.size(); ++source) {
            const SortedRun& from = *sources[source];
            size_t i = done[source];
            for (; i < from.size() && prefix_of(from.keys()[i], prefix_bits) == prefix; ++i)
                partition.push({from.keys()[i], from.address(i)});
            done[source] = i;
        }
        writer.add(partition, prefix_bits);
    }
    run.finish();
    return {std::move(run), std::move(rows), std::move(occurrences)};
}

CountTable count_subwords(const CountTable& words) {
    const auto source = words.merge_runs();
    // A word has about twenty subwords, and listing all of them for a large vocabulary takes too much memory.
    // So there are several sweeps over the words, each for the subwords whose keys have one prefix.
    const int prefix_bits = static_cast<int>(std::bit_width(source->size() >> 18));
    std::vector<double> rows(words.classes()), occurrences(words.classes());
    SortedRun run;
    run.reserve(6 * source->size(), 4 * source->bytes().size());
    SumWriter writer(run, words.classes(), false);
    Buffer<u64> subwords;
    for (u64 prefix = 0; prefix < u64{1} << prefix_bits; ++prefix) {
        Partitions<Addend> uses(20 * source->size() >> prefix_bits, prefix_bits);
        for (size_t i = 0; i < source->size(); ++i) {
            const Record word = source->record(i);
            subwords.clear();
            append_subwords(word.spelling, subwords);
            for (u64 key : subwords)
                if (prefix_of(key, prefix_bits) == prefix) uses.add({key, source->address(i)});
            if (prefix != 0) continue;  // The first sweep also adds up each class's totals.
            const auto times = static_cast<double>(subwords.size());
            word.for_each([&](Entry entry) {
                rows[entry.label] += times * entry.rows;
                occurrences[entry.label] += times * entry.occurrences;
            });
        }
        uses.for_each([&](std::span<const Addend> partition) { writer.add(partition, uses.shared_bits()); });
    }
    run.finish();
    return {std::move(run), std::move(rows), std::move(occurrences)};
}

}  // namespace tally
