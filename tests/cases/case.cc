#include "tests/cases/case.h"

#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/status.h"
#include "hlo/evaluator/evaluator.h"
#include "hlo/text/parser.h"

namespace kiln::tests {
namespace {

void SetWholeNumber(Literal& literal, int64_t i, int64_t value) {
  literal.SetBits(i,
                  IsFloat(literal.type())
                      ? FloatToBits(literal.type(), static_cast<double>(value))
                      : value);
}

}  // namespace

Literal RandomBits(const Shape& shape, uint64_t seed) {
  std::mt19937_64 engine(seed);
  Literal literal(shape);
  const bool is_pred = shape.type() == ElementType::kPred;
  for (int64_t i = 0; i < literal.element_count(); ++i) {
    literal.SetBits(i, is_pred ? engine() % 2 : engine());
  }
  return literal;
}

Fill Uniform(int64_t low, int64_t high) {
  return [low, high](const Shape& shape, uint64_t seed) {
    std::mt19937_64 engine(seed);
    Literal literal(shape);
    for (int64_t i = 0; i < literal.element_count(); ++i) {
      SetWholeNumber(literal, i,
                     low + static_cast<int64_t>(engine() % (high - low + 1)));
    }
    return literal;
  };
}

Fill Cycle(std::vector<int64_t> values) {
  return [values = std::move(values)](const Shape& shape, uint64_t) {
    Literal literal(shape);
    for (int64_t i = 0; i < literal.element_count(); ++i) {
      SetWholeNumber(literal, i, values[i % values.size()]);
    }
    return literal;
  };
}

Tolerance Ulps(ElementType type, double count) {
  const double epsilon = FloatFromBits(type, FloatToBits(type, 1) + 1) - 1;
  return {.relative = count * epsilon,
          .absolute = count * FloatFromBits(type, 1)};
}

Case& Case::Input(std::string_view name, std::string_view shape, Fill fill) {
  Let(absl::StrFormat("%s = %s parameter(%d)", name, shape, fills_.size()));
  fills_.push_back(std::move(fill));
  return *this;
}

Case& Case::Let(std::string_view lines) {
  absl::StrAppend(&body_, "  ", lines, "\n");
  return *this;
}

Case& Case::Output(std::string_view expression, Tolerance tolerance) {
  std::string name = absl::StrCat("out", outputs_.size());
  Let(absl::StrCat(name, " = ", expression));
  outputs_.push_back({std::move(name), std::string(expression), tolerance});
  return *this;
}

Case& Case::Return(std::string_view name, Tolerance tolerance) {
  outputs_.push_back({std::string(name), std::string(name), tolerance});
  return *this;
}

Case& Case::Header(std::string_view attribute) {
  absl::StrAppend(&header_, ", ", attribute);
  return *this;
}

Case& Case::OnlyOptimized() {
  opt_levels_ = {1};
  return *this;
}

std::string Case::Hlo() const {
  std::string text =
      absl::StrCat("HloModule ", name_, header_, "\n\nENTRY main {\n", body_);
  if (outputs_.size() != 1) {
    const auto append_name = [](std::string* out, const RootElement& element) {
      out->append(element.name);
    };
    absl::StrAppend(&text, "  ROOT results = tuple(",
                    absl::StrJoin(outputs_, ", ", append_name), ")\n");
  }
  return text + "}\n";
}

absl::StatusOr<Reference> Case::MakeReference(bool may_flush) const {
  Reference reference = {.may_flush = may_flush};
  KILN_ASSIGN_OR_RETURN(reference.module, ParseHlo(Hlo(), name_));
  const ModuleConfig& config = reference.module->config();
  for (size_t i = 0; i < fills_.size(); ++i) {
    const Shape& shape = config.parameter_shapes[i];
    for (const ShapeIndex& leaf : shape.LeafIndices()) {
      reference.arguments.push_back(
          fills_[i](shape.Subshape(leaf), reference.arguments.size()));
    }
  }
  if (may_flush) {
    for (Literal& argument : reference.arguments)
      argument = FlushSubnormals(std::move(argument));
  }
  KILN_ASSIGN_OR_RETURN(std::vector<Literal> values,
                        Evaluate(*reference.module, reference.arguments));
  const std::vector<ShapeIndex> leaves = config.result_shape.LeafIndices();
  reference.results.reserve(leaves.size());
  for (size_t i = 0; i < leaves.size(); ++i) {
    const RootElement& output =
        outputs_[outputs_.size() == 1 ? 0 : leaves[i].front()];
    reference.results.push_back(
        {output.label, std::move(values[i]), output.tolerance});
  }
  return reference;
}

Literal FlushSubnormals(Literal array) {
  const ElementType type = ComponentType(array.type());
  if (!IsFloat(type) || IsTiny(type)) return array;
  // A product that would round up to the least normal number is flushed too.
  const double least = type == ElementType::kF64
                           ? std::numeric_limits<double>::min()
                           : std::numeric_limits<float>::min();
  auto flush = [&](double x) {
    return std::abs(x) <= least ? std::copysign(0, x) : x;
  };
  for (int64_t i = 0; i < array.element_count(); ++i) {
    // A NaN keeps its bits.
    const std::complex<double> z = array.GetComplex(i);
    if (std::abs(z.real()) <= least ||
        (IsComplex(array.type()) && std::abs(z.imag()) <= least))
      array.SetComplex(i, {flush(z.real()), flush(z.imag())});
  }
  return array;
}

std::string ArrayText(ElementType type, const Dims& dims) {
  return Shape(type, dims).ToString();
}

std::string ListText(const Dims& values) {
  return absl::StrCat("{", absl::StrJoin(values, ","), "}");
}

std::string ArrayName(ElementType type, const Dims& dims) {
  return absl::StrCat(type, "_", absl::StrJoin(dims, "x"));
}

std::string Combiner(ElementType type, std::string_view expression) {
  return absl::Substitute(
      "{ a = $0[] parameter(0) b = $0[] parameter(1) ROOT c = $1 }",
      ElementTypeName(type), expression);
}

}  // namespace kiln::tests
