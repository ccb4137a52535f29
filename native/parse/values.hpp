// The text of a table's cell, read as a category or as a number.
#pragma once

#include <charconv>
#include <cmath>
#include <string>
#include <string_view>

#include "util/buffer.hpp"

namespace tally {

inline std::string_view trimmed(std::string_view cell) {
    auto blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
    while (!cell.empty() && blank(cell.front())) cell.remove_prefix(1);
    while (!cell.empty() && blank(cell.back())) cell.remove_suffix(1);
    return cell;
}

// One spelling for what programs write in several: `3.0` is `3`, and `TRUE` and `True` are `true`.
inline std::string_view category(std::string_view cell) {
    cell = trimmed(cell);
    if (cell == "True" || cell == "TRUE") return "true";
    if (cell == "False" || cell == "FALSE") return "false";
    if (!cell.ends_with(".0")) return cell;
    size_t sign = cell[0] == '-', point = cell.size() - 2;
    return point > sign && cell.find_first_not_of("0123456789", sign) == point ? cell.substr(0, point) : cell;
}

// How a number is written. A mark is doubtful if it could also group thousands, as in 1,234.
enum class Written : u8 { Empty, Plain, Point, DoubtfulPoint, Comma, DoubtfulComma, Otherwise };

// Reads a sign, digits with at most one decimal mark, and an exponent. Anything else gives NaN.
inline std::pair<double, Written> number(std::string_view cell) {
    cell = trimmed(cell);
    if (cell.empty()) return {NAN, Written::Empty};
    auto skip = [&](std::string_view marks) {
        char mark = !cell.empty() && marks.find(cell[0]) != marks.npos ? cell[0] : 0;
        cell.remove_prefix(mark != 0);
        return mark;
    };
    auto digits = [&] {
        size_t count = 0;
        while (count < cell.size() && cell[count] >= '0' && cell[count] <= '9') ++count;
        return std::exchange(cell, cell.substr(count)).substr(0, count);
    };
    const double sign = skip("+-") == '-' ? -1 : 1;
    const std::string_view whole = digits();
    const char mark = skip(".,");
    const std::string_view fraction = digits();
    const bool scaled = skip("eE"), down = scaled && skip("+-") == '-';
    const std::string_view power = digits();
    if (!cell.empty() || (whole.empty() && fraction.empty()) || scaled == power.empty() || power.size() > 4)
        return {NAN, Written::Otherwise};

    bool doubtful = !scaled && fraction.size() == 3 && whole.size() - 1 < 3 && whole[0] != '0';
    auto written = static_cast<Written>(mark ? (mark == '.' ? 2 : 4) + doubtful : 1);
    if (!scaled && whole.size() + fraction.size() <= 15) {  // Both sides are exact, so this rounds once.
        double value = 0, divisor = 1;
        for (char digit : whole) value = 10 * value + (digit - '0');
        for (char digit : fraction) value = 10 * value + (digit - '0'), divisor *= 10;
        return {sign * value / divisor, written};
    }
    i64 exponent = 0;
    std::from_chars(power.data(), power.data() + power.size(), exponent);
    exponent = (down ? -exponent : exponent) - static_cast<i64>(fraction.size());
    // With no decimal mark left, the locale cannot change what strtod reads.
    std::string plain = std::string(whole).append(fraction).append("e").append(std::to_string(exponent));
    return {sign * std::strtod(plain.c_str(), nullptr), written};
}

}  // namespace tally
