#include "counts/counter.hpp"

#include <numeric>

#include "util/sort.hpp"

namespace tally {

namespace {

// One feature's counts in one class.
struct Entry {
    u64 key;
    double rows, occurrences;
    u32 member;    // The last row that held the feature, as its place in the order of counting.
    u32 spelling;  // Where to find it.
};

// Counts features into entries. Rows must come a class at a time: the hash table then holds one class's
// features, and stays in the processor's cache.
class Counter {
  public:
    explicit Counter(size_t expected = 0) {
        entries_.reserve(expected);
        clear();
    }
    void clear() {
        entries_.zero(start_ = 1);
        slots_.zero(slots_.size());
    }
    void start_class() { start_ = static_cast<u32>(entries_.size()); }
    std::span<Entry> entries() const { return {entries_.data() + 1, entries_.end()}; }

    // Counts `size` features, and sets `places` to their entries, counting from 1. `feature(i)` gives one
    // as the entry that it alone would make.
    template <class Feature>
    [[gnu::always_inline]] void add(size_t size, u32* places, Feature feature) {
        constexpr size_t kStretch = 128;
        for (size_t from = 0; from < size; from += kStretch) {
            const size_t stop = std::min(size, from + kStretch);
            make_room(stop - from);
            u32* slots = slots_.data();
            Entry* entries = entries_.data();
            const size_t mask = slots_.size() - 1;
            const u32 start = start_;
            auto next = static_cast<u32>(entries_.size());
            for (size_t i = from; i < stop; ++i) __builtin_prefetch(slots + (feature(i).key & mask));
            for (size_t i = from; i < stop; ++i) {
                const Entry one = feature(i);
                size_t slot = one.key & mask;
                u32 at = slots[slot];
                while (at >= start && entries[at].key != one.key) [[unlikely]] at = slots[slot = (slot + 1) & mask];
                if (at < start) {  // The slot is free, or was an earlier class's.
                    entries[places[i] = slots[slot] = next++] = one;
                    continue;
                }
                Entry& entry = entries[places[i] = at];
                const double gains[] = {one.rows, 0};  // A branch here would be wrong a third of the time.
                entry.occurrences += one.rows;
                entry.rows += gains[entry.member == one.member];
                entry.member = one.member;
            }
            entries_.resize(next);
        }
    }

  private:
    void make_room(size_t more) {
        if (entries_.size() + more > UINT32_MAX) throw std::length_error("a batch has too many features");
        entries_.reserve(entries_.size() + more);
        const size_t needed = 4 * (entries_.size() - start_ + more);
        if (needed <= slots_.size()) return;
        slots_.zero(std::bit_ceil(needed));
        const size_t mask = slots_.size() - 1;
        for (u32 at = start_; at < entries_.size(); ++at) {
            size_t slot = entries_[at].key & mask;
            while (slots_[slot]) slot = (slot + 1) & mask;
            slots_[slot] = at;
        }
    }

    Buffer<Entry> entries_;  // The first is unused, so that slot 0 is free.
    Buffer<u32> slots_;
    u32 start_ = 1;
};

// Makes a table of entries, given a pile at a time.
class TableWriter {
  public:
    TableWriter(const Buffer<u32>& labels, size_t classes, size_t expected) : labels_(labels), rows_(classes), occurrences_(classes) {
        run_.reserve(expected, 16 * expected);
    }

    // `address(entry)` is what `spelling(entry)` will read.
    template <class Address, class Spelling>
    void add(std::span<const Entry> pile, int skip, Address address, Spelling spelling) {
        sort_by_key(pile, skip, sorted_, ends_);
        for (const Entry *entry = sorted_.begin(), *end = entry; entry != sorted_.end(); entry = end) {
            for (; end != sorted_.end() && end->key == entry->key; ++end)
                __builtin_prefetch(address(*std::min<const Entry*>(end + 16, sorted_.end() - 1)));
            run_.write(entry->key, spelling(*entry), static_cast<size_t>(end - entry), [&](CellWriter& put) {
                for (const Entry* cell = entry; cell != end; ++cell) {
                    const u32 label = labels_[cell->member];
                    rows_[label] += cell->rows;
                    occurrences_[label] += cell->occurrences;
                    put(Cell{label, cell->rows, cell->occurrences});
                }
            });
        }
    }

    Table finish() {
        run_.finish();
        return {std::move(run_), std::move(rows_), std::move(occurrences_)};
    }

  private:
    const Buffer<u32>& labels_;
    std::vector<double> rows_, occurrences_;
    Run run_;
    Buffer<Entry> sorted_;
    Buffer<size_t> ends_;
};

// A class has too many pairs to count in cache, so they are dealt into piles first, and counted a pile at a time.
struct Pair {
    u64 key;
    u32 member;
    u32 left;  // The entry of its left word, counting from 1; 0 for the edge.
};

// Appends a token's size and bytes, and returns where they start. Tokens are followed by readable padding.
u32 keep(std::string_view spelling, Buffer<u8>& spellings) {
    const size_t start = spellings.size();
    if (start > UINT32_MAX) throw std::length_error("a batch has too many features");
    u8* out = put_varint(spelling.size(), spellings.extend(spelling.size() + 10 + kHashPadding));
    if (spelling.size() <= kHashPadding) std::memcpy(out, spelling.data(), kHashPadding);
    else std::memcpy(out, spelling.data(), spelling.size());
    spellings.resize(static_cast<size_t>(out - spellings.data()) + spelling.size());
    return static_cast<u32>(start);
}

// The indices of the memberships, by class, and where each class ends.
std::pair<Buffer<u32>, Buffer<size_t>> by_class(const Memberships& members) {
    Buffer<size_t> ends;
    ends.zero(members.classes);
    for (i64 label : members.labels) ++ends[label];
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), size_t{0});
    Buffer<u32> order(members.rows.size());
    for (u32 i = 0; i < order.size(); ++i) order[ends[members.labels[i]]++] = i;
    return {std::move(order), std::move(ends)};
}

}  // namespace

void Memberships::check(size_t size) const {
    bool sound = rows.size() == labels.size() && weights.size() == size && rows.size() <= INT32_MAX &&
                 std::ranges::all_of(rows, [&](u64 row) { return row < size; }) &&
                 std::ranges::all_of(labels, [&](u64 label) { return label < classes; }) &&
                 std::ranges::all_of(weights, [](double w) { return w == 0 || (w >= 0x1p-20 && w < 1e30); });
    if (!sound) throw std::invalid_argument("rows, labels and weights do not match");
}

std::vector<Table> count(Texts texts, const Memberships& members, const Reading& reading) {
    members.check(texts.size());
    const auto sorted = by_class(members);
    const auto& order = sorted.first;
    const auto& ends = sorted.second;
    size_t bytes = 0;
    for (std::string_view text : texts) bytes += text.size();
    Counter counter(bytes / 32);
    Piles<Pair> pairs(reading.pairs ? bytes / 4 : 0, 0);
    Tokens tokens;
    Buffer<u8> spellings;
    Buffer<u64> pair_keys;
    Buffer<u32> labels(order.size()), places;
    Buffer<double> weights(order.size());
    for (u32 label = 0, member = 0; label < members.classes; ++label) {
        counter.start_class();
        for (; member < ends[label]; ++member) {
            if (member + 4 < order.size()) __builtin_prefetch(&texts[members.rows[order[member + 4]]]);
            if (member + 2 < order.size()) __builtin_prefetch(texts[members.rows[order[member + 2]]].data());
            const i64 row = members.rows[order[member]];
            const double weight = weights[member] = members.weights[row];
            labels[member] = label;
            if (weight == 0) continue;
            reading.read(texts[row], tokens);
            const size_t known = counter.entries().size();
            places.resize(tokens.size() + 1);
            places[0] = 0;
            counter.add(tokens.size(), places.data() + 1, [=, keys = tokens.keys().data()](size_t i) {
                return Entry{keys[i], weight, weight, member, static_cast<u32>(i)};
            });
            for (Entry& entry : counter.entries().subspan(known)) entry.spelling = keep(tokens.spelling(entry.spelling), spellings);
            if (!reading.pairs) continue;
            make_pairs(tokens.keys(), reading.buckets, pair_keys);
            for (size_t i = 0; i < pair_keys.size(); ++i) pairs.add({pair_keys[i], member, places[i]});
        }
    }

    TableWriter words(labels, members.classes, counter.entries().size());
    Buffer<u64> lefts;
    lefts.push(kEdge);
    {
        Piles<Entry> piles(counter.entries().size(), 0);
        for (const Entry& entry : counter.entries()) piles.add(entry), lefts.push(entry.key);
        counter = Counter();
        piles.each([&](std::span<const Entry> pile) {
            words.add(pile, piles.skip(), [&](const Entry& entry) { return &spellings[entry.spelling]; }, [&](const Entry& entry) {
                auto spelling = ByteReader<false>{&spellings[entry.spelling], nullptr}.sized();
                return std::string_view(reinterpret_cast<const char*>(spelling.data()), spelling.size());
            });
        });
    }
    std::vector<Table> tables{words.finish()};
    if (!reading.pairs) return tables;

    TableWriter paired(labels, members.classes, bytes / 12);
    auto left = [&](const Entry& entry) { return reinterpret_cast<const char*>(&lefts[entry.spelling]); };
    pairs.each([&](std::span<const Pair> pile) {
        counter.clear();
        while (!pile.empty()) {
            const size_t end = ends[labels[pile[0].member]];
            const auto size = static_cast<size_t>(std::ranges::find_if(pile, [=](const Pair& pair) { return pair.member >= end; }) - pile.begin());
            counter.start_class();
            places.resize(size);
            counter.add(size, places.data(), [=, weights = weights.data()](size_t i) {
                return Entry{pile[i].key, weights[pile[i].member], weights[pile[i].member], pile[i].member, pile[i].left};
            });
            pile = pile.subspan(size);
        }
        paired.add(counter.entries(), pairs.skip(), left, [&](const Entry& entry) {
            return std::string_view(left(entry), reading.buckets ? 0 : sizeof(u64));
        });
    });
    tables.push_back(paired.finish());
    return tables;
}

Table count_subwords(const Table& words) {
    struct Holder {
        u64 key;
        const u8* cells;  // Those of a word that holds the piece, from their size on.
    };
    auto source = words.whole();
    // A large vocabulary is taken in several sweeps, each for the keys with one prefix, to bound memory.
    const int prefix_bits = static_cast<int>(std::bit_width(source->size() >> 18));
    std::vector<double> rows(words.classes()), occurrences(words.classes());
    Run run;
    run.reserve(6 * source->size(), 4 * source->bytes().size());
    Buffer<u64> pieces;
    Buffer<Holder> sorted;
    Buffer<size_t> ends;
    CellSum sum(words.classes());
    auto record = [](const Holder& holder) { return Record{{}, ByteReader<false>{holder.cells, nullptr}.sized()}; };
    for (u64 prefix = 0; prefix < u64{1} << prefix_bits; ++prefix) {
        Piles<Holder> holders(20 * source->size() >> prefix_bits, prefix_bits);
        for (size_t i = 0; i < source->size(); ++i) {
            const Record word = source->record(i);
            pieces.clear();
            append_subwords(word.spelling, pieces);
            for (u64 key : pieces)
                if (key >> 1 >> (63 - prefix_bits) == prefix)
                    holders.add({key, reinterpret_cast<const u8*>(word.spelling.data() + word.spelling.size())});
            if (prefix) continue;
            word.each([&, size = static_cast<double>(pieces.size())](Cell cell) {
                rows[cell.label] += size * cell.rows;
                occurrences[cell.label] += size * cell.occurrences;
            });
        }
        holders.each([&](std::span<const Holder> pile) {
            sort_by_key(pile, holders.skip(), sorted, ends);
            for (size_t i = 0, end; i < sorted.size(); i = end) {
                for (end = i; end < sorted.size() && sorted[end].key == sorted[i].key; ++end)
                    __builtin_prefetch(sorted[std::min(end + 16, sorted.size() - 1)].cells);
                if (end == i + 1) {
                    run.append(sorted[i].key, record(sorted[i]));
                    continue;
                }
                for (size_t j = i; j < end; ++j) record(sorted[j]).each([&](Cell cell) { sum.add(cell); });
                run.write(sorted[i].key, {}, words.classes(), [&](CellWriter& put) { sum.drain(put); });
            }
        });
    }
    run.finish();
    return {std::move(run), std::move(rows), std::move(occurrences)};
}

}  // namespace tally
