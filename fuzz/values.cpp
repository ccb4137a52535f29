// Reads arbitrary bytes as a table's cell. A number must be what strtod reads, and making a category of a
// category must change nothing.
#include "parse/values.hpp"

#include "check.hpp"

using namespace tally;

extern "C" int LLVMFuzzerTestOneInput(const u8* data, size_t size) {
    const std::string_view cell(reinterpret_cast<const char*>(data), size);
    CHECK(to_category(to_category(cell)) == to_category(cell));

    auto [value, notation] = parse_number(cell);
    CHECK(std::isnan(value) == (notation == Notation::Empty || notation == Notation::Other));
    if (std::isnan(value)) return 0;
    std::string plain(trim(cell));
    std::ranges::replace(plain, ',', '.');
    char* end;
    CHECK(value == std::strtod(plain.c_str(), &end) && end == plain.c_str() + plain.size());
    CHECK(parse_number(to_category(cell)).first == value);
    return 0;
}
