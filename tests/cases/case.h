#ifndef KILN_TESTS_CASES_CASE_H_
#define KILN_TESTS_CASES_CASE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/element_type.h"
#include "base/literal.h"
#include "base/literal_compare.h"
#include "base/shape.h"
#include "hlo/module.h"

namespace kiln::tests {

// Makes one input array. Each array of a program gets another seed.
using Fill = std::function<Literal(const Shape&, uint64_t seed)>;

// Any bit pattern, so that a misplaced element shows.
Literal RandomBits(const Shape& shape, uint64_t seed);
// Whole numbers from `low` to `high`, both included.
Fill Uniform(int64_t low, int64_t high);
// These whole numbers, over and over.
Fill Cycle(std::vector<int64_t> values);

// An error of `count` units in the last place of a float type.
Tolerance Ulps(ElementType type, double count);

// With zeros of the same signs for the subnormals that are subnormal in f32 or
// f64 arithmetic too.
Literal FlushSubnormals(Literal array);

// What a correct run of a case takes and gives.
struct Reference {
  struct Result {
    // The HLO that makes it.
    std::string label;
    Literal value;
    Tolerance tolerance;
  };

  std::unique_ptr<HloModule> module;
  std::vector<Literal> arguments;
  std::vector<Result> results;
  // If so, no argument is subnormal, and such a result counts as a zero.
  bool may_flush = false;
};

// A program, its inputs, and how close each result must be to the evaluator's.
// It is built a line of HLO at a time, and holds no array.
class Case {
 public:
  // The name is an identifier.
  explicit Case(std::string name) : name_(std::move(name)) {}

  // Adds the next parameter.
  Case& Input(std::string_view name, std::string_view shape,
              Fill fill = RandomBits);
  // Adds instructions.
  Case& Let(std::string_view lines);
  // Adds an instruction, given the text after its `=`, as the next element of
  // the root. A lone output is the root.
  Case& Output(std::string_view expression,
               Tolerance tolerance = Tolerance::Exact());
  // Makes an instruction that exists the next element of the root.
  Case& Return(std::string_view name, Tolerance tolerance = Tolerance::Exact());
  // Adds an attribute to the module's header.
  Case& Header(std::string_view attribute);
  // Leaves out the run at opt 0, which costs a kernel for each instruction.
  Case& OnlyOptimized();

  const std::string& name() const { return name_; }
  const std::vector<int>& opt_levels() const { return opt_levels_; }
  std::string Hlo() const;

  // Parses the program, makes its inputs and evaluates it.
  absl::StatusOr<Reference> MakeReference(bool may_flush = false) const;

 private:
  struct RootElement {
    std::string name;
    std::string label;
    Tolerance tolerance;
  };

  std::string name_;
  std::string header_;
  std::string body_;
  std::vector<Fill> fills_;
  std::vector<RootElement> outputs_;
  std::vector<int> opt_levels_ = {1, 0};
};

// "f32[3,5]"
std::string ArrayText(ElementType type, const Dims& dims);
// "{0,2}"
std::string ListText(const Dims& values);
// "f32_3x5", for the name of a case.
std::string ArrayName(ElementType type, const Dims& dims);

// A computation of the scalars `a` and `b`, to follow `to_apply=`.
std::string Combiner(ElementType type, std::string_view expression);

}  // namespace kiln::tests

#endif  // KILN_TESTS_CASES_CASE_H_
