// One feature's spelling and counts as bytes, in memory and in a model file alike.
//
// A record is: the spelling's size, the spelling, the size of the cells, the cells. Sizes are varints.
// A cell is a varint, 4 × (classes skipped since the last cell) + form, and then what its form says.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string_view>

#include "util/buffer.hpp"
#include "util/simd.hpp"

namespace tally {

// The counts of one feature in one class. Both are sums of row weights.
struct Cell {
    u32 label;
    double rows, occurrences;
};

struct Damaged : std::invalid_argument {
    using std::invalid_argument::invalid_argument;
};

enum Form : u32 {
    One,       // One row and one occurrence; nothing follows.
    Equal,     // A varint: as many rows as occurrences.
    Whole,     // Two varints: rows, and occurrences less rows.
    Fraction,  // Two float64s: rows and occurrences.
};

inline u8* put_varint(u64 value, u8* out) {
    for (; value >= 0x80; value >>= 7) *out++ = static_cast<u8>(value | 0x80);
    *out++ = static_cast<u8>(value);
    return out;
}

// Reads bytes that are known to be sound or, if `Checked`, throws Damaged rather than read past `end`.
template <bool Checked>
struct ByteReader {
    const u8 *at, *end;

    const u8* take(u64 size) {
        if (Checked && size > static_cast<u64>(end - at)) throw Damaged("a feature's record is cut short");
        return std::exchange(at, at + size);
    }
    u64 varint() {
        u64 value = *take(1);
        if (value < 0x80) [[likely]] return value;
        value &= 0x7f;
        for (int shift = 7;; shift += 7) {
            if (Checked && shift > 49) throw Damaged("a count is too large");
            u64 byte = *take(1);
            value |= (byte & 0x7f) << shift;
            if (byte < 0x80) return value;
        }
    }
    std::span<const u8> sized() {
        u64 size = varint();
        return {take(size), size};
    }
};

template <bool Checked>
struct CellReader : ByteReader<Checked> {
    explicit CellReader(std::span<const u8> cells) : ByteReader<Checked>{cells.data(), cells.data() + cells.size()} {}

    bool more() const { return this->at < this->end; }

    [[gnu::always_inline]] Cell next() {
        // Most cells are a byte for each number. Their forms are too mixed to branch on.
        if (const u8* bytes = this->at; !Checked || (this->end - bytes > (bytes[0] & 3) && after < UINT32_MAX - 32)) [[likely]] {
            const u32 head = bytes[0], form = head & 3, second = bytes[form != One], third = bytes[form & Whole];
            if (((head | second | third) < 0x80) & (form != Fraction)) [[likely]] {
                const u32 counted = -u32{form != One}, rows = (second & counted) | (1 & ~counted);
                this->at += form + 1;
                return {static_cast<u32>((after += (head >> 2) + 1) - 1), double(rows), double(rows + (third & -(form >> 1)))};
            }
        }
        const u64 head = this->varint();
        after += (head >> 2) + 1;
        if (Checked && after > UINT32_MAX) throw Damaged("a count belongs to no class");
        double rows = 1, occurrences = 1;
        if ((head & 3) == Fraction) {
            rows = load<double>(this->take(8));
            occurrences = load<double>(this->take(8));
        } else if ((head & 3) != One) {
            occurrences = rows = static_cast<double>(static_cast<i64>(this->varint()));
            if ((head & 3) == Whole) occurrences += static_cast<double>(static_cast<i64>(this->varint()));
        }
        return {static_cast<u32>(after - 1), rows, occurrences};
    }

    u64 after = 0;  // The class after the last cell's.
};

struct Record {
    std::string_view spelling;
    std::span<const u8> cells;  // Empty if the feature is unknown.

    template <bool Checked>
    static Record read(ByteReader<Checked>& reader) {
        auto spelling = reader.sized();
        return {{reinterpret_cast<const char*>(spelling.data()), spelling.size()}, reader.sized()};
    }

    explicit operator bool() const { return !cells.empty(); }

    // Calls `visit` with each Cell, in the order of the classes.
    template <bool Checked = false, class Visit>
    [[gnu::always_inline]] void each(Visit visit) const {
        for (CellReader<Checked> reader(cells); reader.more();) visit(reader.next());
    }
};

constexpr size_t kMostCellBytes = 32;

// Writes a cell that comes `skipped` classes after the last. Equal counts give equal bytes.
[[gnu::always_inline]] inline u8* put_cell(u64 skipped, double rows, double occurrences, u8* out) {
    const auto fewer = static_cast<i64>(std::min(rows, 0x1p53)), all = static_cast<i64>(std::min(occurrences, 0x1p53));
    if (static_cast<double>(fewer) != rows || static_cast<double>(all) != occurrences) [[unlikely]] {
        const double counts[] = {rows, occurrences};
        return std::copy_n(reinterpret_cast<const u8*>(counts), sizeof counts, put_varint(skipped << 2 | Fraction, out));
    }
    const auto counted = static_cast<u64>(fewer), more = static_cast<u64>(all - fewer);
    const u64 form = u64{all > 1} + u64{more != 0}, head = skipped << 2 | form;
    if ((counted | more) < 0x80) [[likely]] {  // The forms are too mixed to branch on, so write all and keep some.
        out = put_varint(head, out);
        out[0] = static_cast<u8>(counted);
        out[1] = static_cast<u8>(more);
        return out + form;
    }
    out = put_varint(counted, put_varint(head, out));
    return form == Whole ? put_varint(more, out) : out;
}

// Writes cells in the order of their classes.
struct CellWriter {
    [[gnu::always_inline]] void operator()(Cell cell) {
        out = put_cell(cell.label - std::exchange(after, cell.label + 1), cell.rows, cell.occurrences, out);
    }

    u8* out;
    u32 after = 0;
};

// Adds up the cells of several records, by class.
class CellSum {
  public:
    explicit CellSum(size_t classes) {
        sums_.zero(classes);
        touched_.zero((classes + 63) / 64);
    }
    void add(Cell cell) {
        sums_[cell.label].rows += cell.rows;
        sums_[cell.label].occurrences += cell.occurrences;
        touched_[cell.label / 64] |= u64{1} << cell.label % 64;
    }
    // Calls `visit` with each sum, in the order of the classes, and starts afresh.
    template <class Visit>
    void drain(Visit&& visit) {
        for (size_t word = 0; word < touched_.size(); ++word)
            for (u64 bits = std::exchange(touched_[word], 0); bits; bits &= bits - 1) {
                auto label = static_cast<u32>(64 * word + __builtin_ctzll(bits));
                Cell sum = std::exchange(sums_[label], Cell{});
                visit(Cell{label, sum.rows, sum.occurrences});
            }
    }

  private:
    Buffer<Cell> sums_;
    Buffer<u64> touched_;
};

}  // namespace tally
