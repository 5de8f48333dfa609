#include "tools/command_line.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace kiln::cli {
namespace {

constexpr int kHelpColumn = 24;

// `help` may have several lines.
std::string HelpEntry(std::string_view term, std::string_view help) {
  const std::string indent = "\n" + std::string(kHelpColumn, ' ');
  const bool is_long = term.size() + 2 >= kHelpColumn;
  return absl::StrFormat("%-*s%s\n", kHelpColumn,
                         absl::StrCat("  ", term, is_long ? indent : ""),
                         absl::StrReplaceAll(help, {{"\n", indent}}));
}

bool IsSpelled(const Flag& flag, std::string_view word) {
  return word == absl::StrCat("--", flag.name) ||
         word == std::string{'-', flag.letter};
}

std::string_view Take(absl::Span<const std::string_view>& words) {
  const std::string_view word = words.front();
  words.remove_prefix(1);
  return word;
}

}  // namespace

std::string Command::Help() const {
  std::string text = absl::StrFormat("usage: kiln %s%s%s\n\n%s.\n\n", name,
                                     file_help.empty() ? "" : " FILE",
                                     flags.empty() ? "" : " [FLAGS]", summary);
  if (!file_help.empty()) text += HelpEntry("FILE", file_help);
  for (const Flag& flag : flags) {
    const std::string letter =
        flag.letter == '\0' ? "" : absl::StrFormat("-%c, ", flag.letter);
    text += HelpEntry(
        absl::StrCat(letter, "--", flag.name, " ", flag.value_name), flag.help);
  }
  return text + HelpEntry("-h, --help", "print this help");
}

absl::StatusOr<Arguments> Arguments::Parse(
    const Command& command, absl::Span<const std::string_view> words) {
  Arguments arguments;
  std::vector<std::string_view> files;
  while (!words.empty()) {
    const std::string_view word = words.front();
    if (IsHelpFlag(word)) {
      arguments.wants_help_ = true;
      return arguments;
    }
    if (word == "--") {
      files.insert(files.end(), words.begin() + 1, words.end());
      break;
    }
    if (word.starts_with('-') && word != kStandardStream) {
      KILN_RETURN_IF_ERROR(arguments.ParseFlag(command, words));
    } else {
      files.push_back(Take(words));
    }
  }
  const size_t file_count = command.file_help.empty() ? 0 : 1;
  if (files.size() > file_count) {
    return InvalidArgument("unexpected argument '%s'", files[file_count]);
  }
  if (file_count > 0) {
    if (files.empty() || files[0].empty()) {
      return InvalidArgument("expected a file");
    }
    arguments.file_ = files[0];
  }
  return arguments;
}

absl::Status Arguments::ParseFlag(const Command& command,
                                  absl::Span<const std::string_view>& words) {
  const std::string_view word = Take(words);
  const std::string_view spelling = word.substr(0, word.find('='));
  const auto flag = std::ranges::find_if(
      command.flags, [&](const Flag& f) { return IsSpelled(f, spelling); });
  if (flag == command.flags.end()) {
    return InvalidArgument("unknown flag '%s'", spelling);
  }
  if (Has(flag->name) && !flag->repeatable) {
    return InvalidArgument("%s is given twice", spelling);
  }

  const bool has_equals = spelling.size() < word.size();
  std::string_view value;
  if (flag->value_name.empty()) {
    if (has_equals) return InvalidArgument("%s takes no value", spelling);
  } else {
    if (has_equals) {
      value = word.substr(spelling.size() + 1);
    } else if (!words.empty() && !words.front().starts_with("--")) {
      value = Take(words);
    }
    if (value.empty()) return InvalidArgument("%s needs a value", spelling);
  }
  values_[std::string(flag->name)].emplace_back(value);
  return absl::OkStatus();
}

absl::Span<const std::string> Arguments::GetAll(std::string_view flag) const {
  const auto found = values_.find(flag);
  if (found == values_.end()) return {};
  return found->second;
}

std::optional<std::string> Arguments::Get(std::string_view flag) const {
  if (!Has(flag)) return std::nullopt;
  return GetAll(flag).front();
}

absl::StatusOr<std::optional<uint64_t>> Arguments::GetNumber(
    std::string_view flag, uint64_t lowest, uint64_t highest) const {
  const std::optional<std::string> text = Get(flag);
  if (!text) return std::nullopt;
  uint64_t number = 0;
  if (!absl::SimpleAtoi(*text, &number) || number < lowest ||
      number > highest) {
    return InvalidArgument(
        "--%s is '%s'; expected a whole number from %d to %d", flag, *text,
        lowest, highest);
  }
  return number;
}

}  // namespace kiln::cli
