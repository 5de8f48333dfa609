#include "backend/explain/explain.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "backend/decisions.h"
#include "backend/explain/kernel_texts.h"
#include "base/status.h"
#include "hlo/analysis/control_flow.h"
#include "hlo/library_call.h"
#include "hlo/text/printer.h"
#include "kernel_plan/cost_model.h"
#include "kernel_plan/joint.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Compression.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace kiln {
namespace {

namespace json = ::llvm::json;

// page.html, with its style and its script. It builds itself from the JSON that
// replaces @DATA@.
constexpr char kPage[] =
#include "backend/explain/page.inc"
    ;

// By the alternatives of Thunk::op.
constexpr const char* kThunkKinds[] = {
    "kernel",   "copy",        "library",    "loop",     "conditional",
    "transfer", "custom call", "collective", "device id"};

// JSON takes only UTF-8.
std::string Text(std::string_view bytes) {
  return json::isUTF8(bytes) ? std::string(bytes) : json::fixUTF8(bytes);
}

const HloInstruction& MakerOf(const HloInstruction& value) {
  const bool is_view = value.opcode() == HloOpcode::kBitcast ||
                       value.opcode() == HloOpcode::kGetTupleElement;
  return is_view ? MakerOf(*value.operand(0)) : value;
}

// The instruction, and then all that are fused into it.
void AddMembers(const HloInstruction& instruction,
                std::vector<const HloInstruction*>& members) {
  members.push_back(&instruction);
  if (instruction.opcode() != HloOpcode::kFusion) return;
  for (const HloInstruction* member : instruction.callee()->instructions())
    AddMembers(*member, members);
}

// Why `step` is never fused with a neighbour; or nothing.
std::string WhyAlone(const HloInstruction& step) {
  if (IsLibraryCall(step))
    return "a library's call, which takes only an epilogue";
  if (IsControlFlow(step)) return "a loop or a conditional";
  if (step.opcode() == HloOpcode::kFusion) return "";
  return absl::StrCat("an op that runs alone: ", OpcodeName(step.opcode()));
}

// Gathers what the page shows.
class Describer {
 public:
  Describer(const Decisions& decisions, std::vector<KernelTexts> kernel_texts)
      : decisions_(decisions),
        executable_(decisions.compilation.executable),
        report_(decisions.compilation.report),
        kernel_texts_(std::move(kernel_texts)) {
    for (const HloComputation* computation :
         SequentialComputations(decisions.optimized)) {
      for (const HloInstruction* step : computation->instructions())
        steps_.emplace(step->name(), step);
    }
  }

  absl::StatusOr<json::Value> Run(const MeasuredTimes* times) && {
    for (size_t i = 0; i < executable_.thunks.size(); ++i) {
      const size_t first = launches_.size();
      KILN_RETURN_IF_ERROR(AddThunk(executable_.thunks[i], 0));
      if (times != nullptr)
        (*launches_[first].getAsObject())["seconds"] = times->thunk_seconds[i];
    }
    int64_t floor_bytes = 0;
    for (const Allocation& allocation : executable_.allocations)
      floor_bytes +=
          allocation.size_bytes * (int{allocation.parameter.has_value()} +
                                   int{allocation.result.has_value()});
    json::Object page{{"name", Text(executable_.name)},
                      {"architecture", executable_.architecture},
                      {"launchCount", report_.launches},
                      {"bytes", report_.bytes_read + report_.bytes_written},
                      {"floor", floor_bytes},
                      {"memory", Memory()},
                      {"launches", std::move(launches_)},
                      {"texts", std::move(texts_)}};
    if (report_.devices > 1) {
      page["devices"] = report_.devices;
      page["communicated"] = report_.bytes_communicated;
    }
    json::Array gathered;
    for (const auto& [name, reason] : report_.gathered)
      gathered.push_back(Text(absl::StrCat(name, ": ", reason)));
    page["gathered"] = std::move(gathered);
    if (times != nullptr) {
      page["device"] = Text(times->device);
      page["seconds"] = times->program_seconds;
    }
    return page;
  }

 private:
  // Each text is stored once, deflated, since there may be megabytes.
  json::Array Stage(const std::string& name, const std::string& text) {
    const auto [number, is_new] =
        text_numbers_.try_emplace(text, texts_.size());
    if (is_new) {
      llvm::SmallVector<uint8_t> deflated;
      llvm::compression::zlib::compress(llvm::arrayRefFromStringRef(text),
                                        deflated);
      texts_.push_back(absl::Base64Escape(llvm::toStringRef(deflated)));
    }
    return json::Array{name, number->second};
  }

  // What it moves of the program's own parameters, constants and results.
  int64_t FloorBytes(const Thunk& thunk) const {
    std::set<std::tuple<int64_t, int64_t, bool>> seen;
    int64_t bytes = 0;
    for (const auto& [slice, read, written] : thunk.Uses()) {
      if (executable_.allocations[slice.allocation].is_temporary()) continue;
      if (read &&
          seen.emplace(slice.allocation, slice.offset_bytes, false).second)
        bytes += slice.size_bytes;
      if (written &&
          seen.emplace(slice.allocation, slice.offset_bytes, true).second)
        bytes += slice.size_bytes;
    }
    return bytes;
  }

  static json::Array Sources(
      const std::vector<const HloInstruction*>& members) {
    std::map<std::pair<std::string, int64_t>, std::set<std::string>> lines;
    for (const HloInstruction* member : members) {
      const auto& [op_name, file, line] = member->metadata();
      if (member->opcode() == HloOpcode::kParameter ||
          (op_name.empty() && file.empty()))
        continue;
      lines[{Text(file), line}].insert(Text(op_name));
    }
    json::Array sources;
    for (const auto& [place, ops] : lines)
      sources.push_back(json::Object{{"file", place.first},
                                     {"line", place.second},
                                     {"ops", json::Array(ops)}});
    return sources;
  }

  // The steps whose results it reads, and why each is another launch.
  json::Array Producers(const HloInstruction& step) const {
    json::Array producers;
    std::set<std::pair<const HloInstruction*, std::string>> seen;
    for (const HloInstruction* part : PartsOf(step)) {
      const auto notes = part->opcode() == HloOpcode::kFusion
                             ? decisions_.fusion_notes.find(part->callee())
                             : decisions_.fusion_notes.end();
      for (int i = 0; i < part->operand_count(); ++i) {
        const HloInstruction* operand = part->operand(i);
        const HloInstruction& maker =
            MakerOf(part == &step ? *operand
                                  : *step.operand(operand->parameter_number()));
        if (!report_.thunk_bytes.contains(maker.name()) &&
            !IsControlFlow(maker))
          continue;
        std::string reason =
            "the two were not weighed together: one repeats a value to save "
            "memory, or is a copy that buffers needed";
        if (const std::string why = WhyAlone(*part); !why.empty()) {
          reason = "the reader is " + why;
        } else if (const std::string other = WhyAlone(maker); !other.empty()) {
          reason = "the writer is " + other;
        } else if (notes != decisions_.fusion_notes.end() &&
                   i < notes->second.size() && !notes->second[i].empty()) {
          reason = notes->second[i];
        }
        if (seen.emplace(&maker, reason).second)
          producers.push_back(json::Array{Text(maker.name()), Text(reason)});
      }
    }
    return producers;
  }

  absl::Status AddInstruction(const HloInstruction& step, json::Object& row,
                              json::Array& stages) {
    std::vector<const HloInstruction*> members;
    AddMembers(step, members);
    row["sources"] = Sources(members);
    row["producers"] = Producers(step);
    std::string text;
    for (const HloInstruction* member : members)
      absl::StrAppend(&text, member == &step ? "" : "  ",
                      PrintInstruction(*member), "\n");
    stages.push_back(Stage("hlo", text));
    if (!IsKernel(step) || step.opcode() == HloOpcode::kSort ||
        step.opcode() == HloOpcode::kSortByKey)
      return absl::OkStatus();
    text.clear();
    for (const HloInstruction* part : PartsOf(step)) {
      KILN_ASSIGN_OR_RETURN(const KernelPlan* plan,
                            decisions_.planner.PlanOf(*part));
      text += plan->ToString();
    }
    stages.push_back(Stage("plan", text));
    return absl::OkStatus();
  }

  void AddKernel(int64_t number, json::Object& row, json::Array& stages) {
    const Kernel& kernel = executable_.kernels[number];
    const int64_t threads = kernel.block.count();
    const int64_t shared_bytes =
        kernel.static_shared_bytes + kernel.dynamic_shared_bytes;
    row["symbol"] = kernel.name;
    row["blocks"] = kernel.grid.count();
    row["threads"] = threads;
    row["shared"] = shared_bytes;
    // Only NVIDIA's assembler tells.
    if (kernel.registers > 0) {
      const DeviceSpec& device = decisions_.planner.device();
      row["registers"] = kernel.registers;
      row["spills"] = kernel.spill_bytes;
      row["occupancy"] =
          static_cast<double>(threads * ResidentBlocks(device, threads,
                                                       kernel.registers,
                                                       shared_bytes)) /
          static_cast<double>(device.max_threads_per_core);
    }
    for (const auto& [stage, text] : kernel_texts_[number])
      stages.push_back(Stage(stage, text));
  }

  absl::Status AddThunk(const Thunk& thunk, int depth) {
    static_assert(std::size(kThunkKinds) ==
                  std::variant_size_v<decltype(thunk.op)>);
    json::Object row{{"name", Text(thunk.name)},
                     {"kind", kThunkKinds[thunk.op.index()]},
                     {"depth", depth}};
    json::Array stages;
    if (const auto step = steps_.find(thunk.name); step != steps_.end())
      KILN_RETURN_IF_ERROR(AddInstruction(*step->second, row, stages));
    if (const auto* launch = std::get_if<LaunchThunk>(&thunk.op))
      AddKernel(launch->kernel, row, stages);
    if (const auto* library = std::get_if<LibraryThunk>(&thunk.op))
      stages.push_back(Stage("call", library->call.ToString()));
    // The thunks of one instruction share their name, and the first has the
    // bytes of all.
    if (const auto bytes = report_.thunk_bytes.find(thunk.name);
        bytes != report_.thunk_bytes.end() &&
        counted_.insert(thunk.name).second) {
      row["bytes"] = bytes->second;
      row["floor"] = std::min(bytes->second, FloorBytes(thunk));
    }
    row["stages"] = std::move(stages);
    launches_.push_back(std::move(row));
    for (const std::vector<Thunk>* sequence : thunk.Sequences()) {
      for (const Thunk& inner : *sequence)
        KILN_RETURN_IF_ERROR(AddThunk(inner, depth + 1));
    }
    return absl::OkStatus();
  }

  json::Object Memory() const {
    const TemporaryMemory& memory = decisions_.buffers.temporaries();
    json::Array buffers;
    for (const TemporaryMemory::Buffer& buffer : memory.buffers) {
      buffers.push_back(json::Object{
          {"name", Text(buffer.instruction->name())},
          {"shape",
           absl::StrCat(buffer.instruction->shape().Subshape(buffer.index))},
          {"start", buffer.first_time},
          {"end", buffer.time_limit},
          {"offset", buffer.offset_bytes},
          {"size", buffer.size_bytes}});
    }
    const HloInstruction* peak =
        memory.buffers.empty() ? nullptr : memory.steps[memory.peak_time];
    return json::Object{{"size", memory.size_bytes},
                        {"live", memory.bound_bytes},
                        {"peakTime", memory.peak_time},
                        {"peakStep", peak ? Text(peak->name()) : ""},
                        {"buffers", std::move(buffers)}};
  }

  const Decisions& decisions_;
  const Executable& executable_;
  const CompileReport& report_;
  const std::vector<KernelTexts> kernel_texts_;
  absl::flat_hash_map<std::string, const HloInstruction*> steps_;
  absl::flat_hash_map<std::string, int64_t> text_numbers_;
  std::set<std::string> counted_;
  json::Array launches_, texts_;
};

}  // namespace

absl::StatusOr<std::string> Explain(const Compiler& compiler,
                                    const HloModule& module,
                                    const MeasuredTimes* times) {
  std::string data;
  KILN_RETURN_IF_ERROR(
      compiler.Inspect(module, [&](const Decisions& decisions) {
        if (times != nullptr &&
            times->thunk_seconds.size() !=
                decisions.compilation.executable.thunks.size())
          return InvalidArgument("the times are those of another program");
        KILN_ASSIGN_OR_RETURN(std::vector<KernelTexts> texts,
                              TextsOfKernels(decisions));
        KILN_ASSIGN_OR_RETURN(
            const json::Value page,
            Describer(decisions, std::move(texts)).Run(times));
        data = llvm::formatv("{0}", page);
        return absl::OkStatus();
      }));
  // Inside a script element, nothing but a '<' can start markup.
  return absl::StrReplaceAll(
      kPage, {{"@DATA@", absl::StrReplaceAll(data, {{"<", "\\u003c"}})}});
}

}  // namespace kiln
