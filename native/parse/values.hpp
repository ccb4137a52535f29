// Reads the text of a table's cell as a category or as a number.
#pragma once

#include <charconv>
#include <cmath>
#include <string>
#include <string_view>

#include "util/buffer.hpp"

namespace tally {

inline std::string_view trim(std::string_view cell) {
    auto is_blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
    while (!cell.empty() && is_blank(cell.front())) cell.remove_prefix(1);
    while (!cell.empty() && is_blank(cell.back())) cell.remove_suffix(1);
    return cell;
}

// Different programs write the same value in different ways, and a model must see one category. So `3.0`
// becomes `3`, and `TRUE` and `True` become `true`.
inline std::string_view to_category(std::string_view cell) {
    cell = trim(cell);
    if (cell == "True" || cell == "TRUE") return "true";
    if (cell == "False" || cell == "FALSE") return "false";
    if (!cell.ends_with(".0")) return cell;
    const size_t first_digit = cell[0] == '-' ? 1 : 0;
    const size_t point = cell.size() - 2;
    const bool is_integer = point > first_digit && cell.find_first_not_of("0123456789", first_digit) == point;
    return is_integer ? cell.substr(0, point) : cell;
}

// How a number is written. A decimal mark is ambiguous if it could also group thousands, as in 1,234. Python
// decides that from the whole column, and relies on the order of these values.
enum class Notation : u8 { Empty, NoMark, Point, AmbiguousPoint, Comma, AmbiguousComma, Other };

// Reads a sign, digits with at most one decimal mark, and an exponent. Anything else gives NaN.
inline std::pair<double, Notation> parse_number(std::string_view cell) {
    cell = trim(cell);
    if (cell.empty()) return {NAN, Notation::Empty};
    // Consumes and returns the next character if it is one of `choices`, and otherwise returns 0.
    auto take_one_of = [&](std::string_view choices) {
        char taken = !cell.empty() && choices.find(cell[0]) != choices.npos ? cell[0] : 0;
        cell.remove_prefix(taken != 0);
        return taken;
    };
    auto take_digits = [&] {
        size_t count = 0;
        while (count < cell.size() && cell[count] >= '0' && cell[count] <= '9') ++count;
        const std::string_view digits = cell.substr(0, count);
        cell.remove_prefix(count);
        return digits;
    };
    const double sign = take_one_of("+-") == '-' ? -1 : 1;
    const std::string_view whole = take_digits();
    const char mark = take_one_of(".,");
    const std::string_view fraction = take_digits();
    const bool has_exponent = take_one_of("eE");
    const bool negative_exponent = has_exponent && take_one_of("+-") == '-';
    const std::string_view power = take_digits();
    if (!cell.empty() || (whole.empty() && fraction.empty())) return {NAN, Notation::Other};
    if (has_exponent == power.empty() || power.size() > 4) return {NAN, Notation::Other};

    const bool could_be_first_group = !whole.empty() && whole.size() <= 3 && whole[0] != '0';
    const bool ambiguous = !has_exponent && fraction.size() == 3 && could_be_first_group;
    Notation notation = Notation::NoMark;
    if (mark == '.') notation = ambiguous ? Notation::AmbiguousPoint : Notation::Point;
    if (mark == ',') notation = ambiguous ? Notation::AmbiguousComma : Notation::Comma;

    // A double holds 15 digits exactly. So the division is the only rounding, and gives what strtod would.
    if (!has_exponent && whole.size() + fraction.size() <= 15) {
        double value = 0, divisor = 1;
        for (char digit : whole) value = 10 * value + (digit - '0');
        for (char digit : fraction) {
            value = 10 * value + (digit - '0');
            divisor *= 10;
        }
        return {sign * value / divisor, notation};
    }
    // The locale decides which decimal mark strtod accepts, so the number is rewritten without one.
    i64 exponent = 0;
    std::from_chars(power.data(), power.data() + power.size(), exponent);
    exponent = (negative_exponent ? -exponent : exponent) - static_cast<i64>(fraction.size());
    const std::string plain =
        std::string(whole).append(fraction).append("e").append(std::to_string(exponent));
    return {sign * std::strtod(plain.c_str(), nullptr), notation};
}

}  // namespace tally
