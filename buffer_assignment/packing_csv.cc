#include "buffer_assignment/packing_csv.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace kiln {
namespace {

using Fields = std::vector<std::string>;

constexpr std::array<std::string_view, 4> kColumns = {"id", "lower", "upper",
                                                      "size"};
// To overlook one of these would solve another problem.
constexpr std::array<std::string_view, 3> kConstraints = {"alignment", "gaps",
                                                          "offset"};

// For a message.
std::string Quote(std::string_view text) {
  constexpr size_t kShownBytes = 60;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kShownBytes)),
                      text.size() > kShownBytes ? "...'" : "'");
}

// Reads records as RFC 4180 has them. It also drops blanks around a field, and
// records with no text.
class Records {
 public:
  explicit Records(std::string_view text) : text_(text) {}

  // Where the last record started.
  int64_t line() const { return line_; }

  // Empty at the end.
  absl::StatusOr<Fields> Next() {
    while (!text_.empty()) {
      line_ = next_line_++;
      Fields fields;
      do {
        KILN_ASSIGN_OR_RETURN(fields.emplace_back(), Field());
      } while (absl::ConsumePrefix(&text_, ","));
      const bool has_return = absl::ConsumePrefix(&text_, "\r");
      if (!absl::ConsumePrefix(&text_, "\n") && !has_return && !text_.empty())
        return InvalidArgument(
            "found %s after a quoted field; expected a comma",
            Quote(text_.substr(0, 1)));
      if (!absl::c_all_of(
              fields, [](const std::string& field) { return field.empty(); }))
        return fields;
    }
    return Fields();
  }

 private:
  std::string_view Take(size_t count) {
    const std::string_view taken = text_.substr(0, count);
    text_.remove_prefix(taken.size());
    return taken;
  }

  absl::StatusOr<std::string> Field() {
    Take(text_.find_first_not_of(" \t"));
    if (!absl::ConsumePrefix(&text_, "\""))
      return std::string(absl::StripTrailingAsciiWhitespace(
          Take(text_.find_first_of(",\r\n"))));
    std::string field;
    while (true) {
      field += Take(text_.find('"'));
      if (!absl::ConsumePrefix(&text_, "\""))
        return InvalidArgument("a quote is never closed");
      if (!absl::ConsumePrefix(&text_, "\"")) break;
      field += '"';
    }
    next_line_ += absl::c_count(field, '\n');
    Take(text_.find_first_not_of(" \t"));
    return field;
  }

  std::string_view text_;
  int64_t line_ = 1, next_line_ = 1;
};

// Where each of kColumns is.
absl::StatusOr<std::array<size_t, 4>> FindColumns(Fields header) {
  if (header.empty())
    return InvalidArgument(
        "the file is empty; expected the header id,lower,upper,size");
  for (std::string& name : header) {
    absl::AsciiStrToLower(&name);
    if (absl::c_contains(kConstraints, name))
      return Unimplemented("the column '%s' is not supported", name);
  }
  std::array<size_t, 4> places = {};
  for (size_t i = 0; i < kColumns.size(); ++i) {
    places[i] = absl::c_find(header, kColumns[i]) - header.begin();
    if (const int64_t count = absl::c_count(header, kColumns[i]); count != 1) {
      return InvalidArgument(
          "the header, which starts with %s, has %d columns named '%s'; "
          "expected id, lower, upper and "
          "size, separated by commas, in UTF-8",
          Quote(header[0]), count, kColumns[i]);
    }
  }
  return places;
}

absl::StatusOr<PackingProblem> Parse(Records& records) {
  KILN_ASSIGN_OR_RETURN(const Fields header, records.Next());
  KILN_ASSIGN_OR_RETURN(const auto places, FindColumns(header));
  PackingProblem problem;
  absl::flat_hash_map<std::string, int64_t> lines;
  while (true) {
    KILN_ASSIGN_OR_RETURN(Fields fields, records.Next());
    if (fields.empty()) return problem;
    if (fields.size() != header.size())
      return InvalidArgument("found %d fields; expected %d, as in the header",
                             fields.size(), header.size());
    std::array<int64_t, 4> numbers = {};
    for (size_t i = 1; i < kColumns.size(); ++i) {
      if (absl::SimpleAtoi(fields[places[i]], &numbers[i]) && numbers[i] >= 0)
        continue;
      return InvalidArgument(
          "%s is %s; expected a whole number from 0 to 2^63 - 1", kColumns[i],
          Quote(fields[places[i]]));
    }
    const PackItem item = {numbers[1], numbers[2], numbers[3]};
    if (item.lower >= item.upper)
      return InvalidArgument(
          "upper is %d; expected more than lower, which is %d", item.upper,
          item.lower);
    std::string& id = fields[places[0]];
    if (const auto [known, is_new] = lines.try_emplace(id, records.line());
        !is_new)
      return InvalidArgument("the id %s is already on line %d", Quote(id),
                             known->second);
    problem.ids.push_back(std::move(id));
    problem.items.push_back(item);
  }
}

}  // namespace

absl::StatusOr<PackingProblem> ParsePackingCsv(std::string_view text,
                                               std::string_view file_name) {
  Records records(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  absl::StatusOr<PackingProblem> problem = Parse(records);
  if (problem.ok()) return problem;
  return WithContext(problem.status(),
                     absl::StrCat(file_name, ":", records.line()));
}

std::string ToPackingCsv(const PackingProblem& problem,
                         absl::Span<const int64_t> offsets_bytes) {
  std::string text = "id,lower,upper,size,offset\n";
  for (size_t i = 0; i < problem.ids.size(); ++i) {
    std::string id = problem.ids[i];
    if (id.find_first_of(",\"\r\n") != std::string::npos ||
        absl::StripAsciiWhitespace(id) != id)
      id = absl::StrCat("\"", absl::StrReplaceAll(id, {{"\"", "\"\""}}), "\"");
    const auto& [lower, upper, size_bytes] = problem.items[i];
    absl::StrAppendFormat(&text, "%s,%d,%d,%d,%d\n", id, lower, upper,
                          size_bytes, offsets_bytes[i]);
  }
  return text;
}

}  // namespace kiln
