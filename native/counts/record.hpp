// The encoding of one feature's spelling and counts. It is the same in memory and in a model file.
//
// A record is the size of the spelling, the spelling, the size of the entries, and the entries. Sizes are
// varints: seven bits to a byte, lowest first, with the top bit set on all bytes but the last.
//
// There is an entry for each class that holds the feature, in the order of the classes. It starts with a
// varint, 4 × (classes skipped since the last entry) + form, and its EntryForm says what follows.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string_view>

#include "util/buffer.hpp"
#include "util/simd.hpp"

namespace tally {

// The counts of one feature in one class. Both are sums of row weights.
struct Entry {
    u32 label;  // The class index.
    double rows, occurrences;
};

// The bytes of a table are malformed, or hold an impossible count.
struct CorruptModel : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

// The first three forms are numbered by how many varints follow, and the readers and writers rely on that.
enum EntryForm : u32 {
    One,       // Nothing follows: there is one row and one occurrence.
    Equal,     // One varint follows, which is both the rows and the occurrences.
    Whole,     // Two varints follow: the rows, and the occurrences less the rows.
    Fraction,  // Two float64s follow: the rows and the occurrences.
};

// Upper bounds for reserving room.
constexpr size_t kMostVarintBytes = 10;
constexpr size_t kMostEntryBytes = 32;

// Writes a varint, and returns its end.
inline u8* put_varint(u64 value, u8* out) {
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<u8>(value | 0x80);
    *out++ = static_cast<u8>(value);
    return out;
}

// Reads varints and runs of bytes. A model file may lie, so it is read once with `Checked`, which throws
// CorruptModel rather than read past `end`. After that its bytes are trusted, and `end` is ignored.
template <bool Checked>
struct ByteReader {
    const u8 *at, *end;

    // Moves past `size` bytes, and returns the first.
    const u8* take(u64 size) {
        if (Checked && size > static_cast<u64>(end - at))
            throw CorruptModel("a feature's record is cut short");
        const u8* first = at;
        at += size;
        return first;
    }
    u64 take_varint() {
        u64 value = *take(1);
        if (value < 0x80) [[likely]]
            return value;
        value &= 0x7f;
        for (int shift = 7;; shift += 7) {
            if (Checked && shift > 49) throw CorruptModel("a count is too large");
            u64 byte = *take(1);
            value |= (byte & 0x7f) << shift;
            if (byte < 0x80) return value;
        }
    }
    // Reads a size, and then that many bytes.
    std::span<const u8> take_sized() {
        u64 size = take_varint();
        return {take(size), size};
    }
};

// Decodes the entries of one record.
template <bool Checked>
struct EntryReader : ByteReader<Checked> {
    explicit EntryReader(std::span<const u8> entries)
        : ByteReader<Checked>{entries.data(), entries.data() + entries.size()} {}

    bool has_more() const { return this->at < this->end; }

    [[gnu::always_inline]] Entry read() {
        // In most entries each number is a single byte. Their forms are too mixed for a branch to be
        // predicted, so this path reads all three forms alike, and masks out the bytes that a form lacks.
        const u8* bytes = this->at;
        if (!Checked || (this->end - bytes > (bytes[0] & 3) && next_label < UINT32_MAX - 32)) [[likely]] {
            const u32 head = bytes[0];
            const u32 form = head & 3;
            // A byte that the form lacks may lie past the end, so the head is read again in its place.
            const u32 second = bytes[form != One];
            const u32 third = bytes[form & Whole];
            if (((head | second | third) < 0x80) & (form != Fraction)) [[likely]] {
                const u32 has_second = -u32{form != One};  // These masks are all ones or all zeros.
                const u32 has_third = -(form >> 1);
                const u32 rows = (second & has_second) | (1 & ~has_second);
                this->at += form + 1;
                next_label += (head >> 2) + 1;
                return {static_cast<u32>(next_label - 1), double(rows), double(rows + (third & has_third))};
            }
        }
        const u64 head = this->take_varint();
        const u64 form = head & 3;
        next_label += (head >> 2) + 1;
        if (Checked && next_label > UINT32_MAX) throw CorruptModel("a count belongs to no class");
        double rows = 1, occurrences = 1;
        if (form == Fraction) {
            rows = load<double>(this->take(8));
            occurrences = load<double>(this->take(8));
        } else if (form != One) {
            // The numbers fit in an i64, which converts to a double more quickly than a u64 does.
            rows = static_cast<double>(static_cast<i64>(this->take_varint()));
            occurrences = rows;
            if (form == Whole) occurrences += static_cast<double>(static_cast<i64>(this->take_varint()));
        }
        return {static_cast<u32>(next_label - 1), rows, occurrences};
    }

    // Moves past the entries of the classes before `label`. The bytes must have been checked.
    [[gnu::always_inline]] void skip_to(u32 label) {
        while (has_more()) {
            ByteReader<false> rest{this->at, this->end};
            const u64 head = rest.take_varint();
            const u64 form = head & 3;
            if (next_label + (head >> 2) >= label) return;
            next_label += (head >> 2) + 1;
            // As in `read`, a byte that the form lacks is stood in for by the last byte of the head.
            const u8* bytes = rest.at - 1;
            if (((bytes[form != One] | bytes[form & Whole]) < 0x80) & (form != Fraction)) [[likely]] {
                rest.take(form);
            } else if (form == Fraction) {
                rest.take(2 * sizeof(double));
            } else {
                for (u64 i = 0; i < form; ++i) rest.take_varint();
            }
            this->at = rest.at;
        }
    }

    u64 next_label = 0;  // The class after that of the last entry.
};

// A view of one feature's record. It is false if there are no entries, which means an unknown feature.
struct Record {
    std::string_view spelling;
    std::span<const u8> entries;

    template <bool Checked>
    static Record read(ByteReader<Checked>& reader) {
        auto spelling = reader.take_sized();
        return {{reinterpret_cast<const char*>(spelling.data()), spelling.size()}, reader.take_sized()};
    }

    explicit operator bool() const { return !entries.empty(); }

    // Calls `visit` with each Entry, in the order of the classes.
    template <bool Checked = false, class Visit>
    [[gnu::always_inline]] void for_each(Visit visit) const {
        EntryReader<Checked> reader(entries);
        while (reader.has_more()) visit(reader.read());
    }
};

// Writes an entry that comes `skipped` classes after the last, and returns its end. It always uses the
// shortest form, so that equal counts give equal bytes.
[[gnu::always_inline]] inline u8* put_entry(u64 skipped, double rows, double occurrences, u8* out) {
    if (occurrences <= 0x1p53) [[likely]] {  // There are never more rows than occurrences.
        const auto whole_rows = static_cast<i64>(rows);
        const auto whole_occurrences = static_cast<i64>(occurrences);
        // Conversion rounds down, so a number that has not shrunk is whole.
        if (static_cast<double>(whole_rows) >= rows && static_cast<double>(whole_occurrences) >= occurrences)
            [[likely]] {
            const auto first = static_cast<u64>(whole_rows);
            const auto repeats = static_cast<u64>(whole_occurrences - whole_rows);
            const u64 form = u64{whole_occurrences > 1} + u64{repeats != 0};
            out = put_varint(skipped << 2 | form, out);
            if ((first | repeats) < 0x80) [[likely]] {
                // The forms are too mixed for a branch to be predicted, so write both bytes and keep those
                // needed.
                out[0] = static_cast<u8>(first);
                out[1] = static_cast<u8>(repeats);
                return out + form;
            }
            out = put_varint(first, out);
            return form == Whole ? put_varint(repeats, out) : out;
        }
    }
    out = put_varint(skipped << 2 | Fraction, out);
    store(out, rows);
    store(out + sizeof rows, occurrences);
    return out + sizeof rows + sizeof occurrences;
}

// Encodes the entries of one record, which must come in the order of their classes.
struct EntryWriter {
    [[gnu::always_inline]] void write(Entry entry) {
        const u32 skipped = entry.label - next_label;
        next_label = entry.label + 1;
        out = put_entry(skipped, entry.rows, entry.occurrences, out);
    }

    u8* out;
    u32 next_label = 0;  // The class after that of the last entry.
};

// Adds up entries by class. They may come in any order.
class EntrySums {
  public:
    explicit EntrySums(size_t classes) {
        sums_.zero(classes);
        touched_.zero((classes + 63) / 64);
    }
    void add(Entry entry) {
        sums_[entry.label].rows += entry.rows;
        sums_[entry.label].occurrences += entry.occurrences;
        touched_[entry.label / 64] |= u64{1} << entry.label % 64;
    }
    // Writes the sums in the order of the classes, and resets them to zero.
    [[gnu::always_inline]] void flush(EntryWriter& writer) {
        // A written byte might be part of any member, for all the compiler knows. Locals stay in registers.
        Sum* const sums = sums_.data();
        const std::span<u64> touched = touched_;
        for (size_t word = 0; word < touched.size(); ++word) {
            for (u64 bits = std::exchange(touched[word], 0); bits; bits &= bits - 1) {
                const auto label = static_cast<u32>(64 * word + std::countr_zero(bits));
                const double rows = std::exchange(sums[label].rows, 0);
                writer.write({label, rows, std::exchange(sums[label].occurrences, 0)});
            }
        }
    }

  private:
    struct Sum {
        double rows, occurrences;
    };

    Buffer<Sum> sums_;
    Buffer<u64> touched_;  // A bit for each class, so that flushing need not look at every sum.
};

}  // namespace tally
