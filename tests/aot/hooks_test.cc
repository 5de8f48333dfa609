// What an embedder is asked and told.

#include <cstdint>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/testing.h"
#include "bounds.h"
#include "count_into.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "rms_norm.h"
#include "scaled_sum.h"
#include "tests/aot/embedder.h"
#include "views.h"

namespace kiln::tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Request = Embedder::Request;

class HooksTest : public testing::Test {
 protected:
  void Use(Function function, Example example, int64_t offset_bytes = 0) {
    function_ = std::move(function);
    example_ = std::move(example);
    arrays_.clear();
    for (const Literal& input : example_.inputs)
      arrays_.push_back(embedder_.Upload(input, offset_bytes));
  }

  absl::StatusOr<Literals> Call() {
    return embedder_.Call(function_, arrays_, example_.results);
  }

  void ExpectRight() {
    ASSERT_OK_AND_ASSIGN(const Literals results, Call());
    ExpectMatch(results, example_.results);
  }

  // With one input changed for this call alone.
  template <typename Change>
  void ExpectRefused(int input, Change change, const std::string& message) {
    const KilnArray original = arrays_[input];
    change(arrays_[input]);
    const absl::Status status = Call().status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << status;
    EXPECT_THAT(status.message(), HasSubstr(message));
    EXPECT_THAT(embedder_.requests, IsEmpty());
    arrays_[input] = original;
  }

  Embedder embedder_;
  Function function_;
  Example example_;
  std::vector<KilnArray> arrays_;
};

TEST_F(HooksTest, ForwardingSavesTheAllocation) {
  Use(Wrap(scaled_sum), BroadcastExample("scaled_sum", {{5, 8}, {5, 8}}));
  ExpectRight();
  EXPECT_THAT(embedder_.requests, ElementsAre(Request{40, 4, 0, {0, 1}}));
  EXPECT_EQ(embedder_.allocations, 1);

  embedder_.forwards = true;
  ExpectRight();
  EXPECT_EQ(embedder_.allocations, 0);
  ExpectMatch({embedder_.Download(arrays_[0], ElementType::kF32)},
              example_.results);
}

TEST_F(HooksTest, OffersAnInputOnceAndOnlyAtItsOwnWidth) {
  embedder_.forwards = true;
  Use(Wrap(bounds), BroadcastExample("bounds", {{99}, {99}}));
  ExpectRight();
  EXPECT_THAT(embedder_.requests,
              ElementsAre(Request{99, 2, 0, {0, 1}}, Request{99, 2, 1, {1}},
                          Request{99, 1, 2, {}}));
}

TEST_F(HooksTest, DoesNotOfferWhatIsRepeatedOrPassedTwice) {
  Use(Wrap(scaled_sum), BroadcastExample("scaled_sum", {{8}, {5, 8}}));
  ExpectRight();
  EXPECT_THAT(embedder_.requests, ElementsAre(Request{40, 4, 0, {1}}));
  // The last row of the other input.
  arrays_[0].data = static_cast<float*>(arrays_[1].data) + 32;
  ASSERT_OK(Call());
  EXPECT_THAT(embedder_.requests, ElementsAre(Request{40, 4, 0, {}}));
}

TEST_F(HooksTest, AnUpdateCopiesItsOperandUnlessThatIsForwarded) {
  Use(Wrap(count_into), ExampleOf("count_into", {}));
  ExpectRight();
  EXPECT_EQ(KilnGetSimStats(embedder_.context.device).launches, 2);
  embedder_.forwards = true;
  ExpectRight();
  EXPECT_EQ(KilnGetSimStats(embedder_.context.device).launches, 3);
}

TEST_F(HooksTest, MisalignedInputsGoThroughTemporaries) {
  embedder_.forwards = true;
  Use(Wrap(bounds), BroadcastExample("bounds", {{99}, {1}}),
      /*offset_bytes=*/2);
  ExpectRight();
  EXPECT_THAT(
      embedder_.requests,
      ElementsAre(Request{99, 2, KILN_TEMPORARY, {}},
                  Request{1, 2, KILN_TEMPORARY, {}}, Request{99, 2, 0, {}},
                  Request{99, 2, 1, {}}, Request{99, 1, 2, {}}));
}

// Embedder::Call checks for the one error, and for leaks.
TEST_F(HooksTest, EachFailedAllocationIsOneError) {
  for (const int64_t offset_bytes : {0, 2}) {
    for (const bool forwards : {false, true}) {
      embedder_.forwards = forwards;
      Use(Wrap(bounds), BroadcastExample("bounds", {{99}, {99}}), offset_bytes);
      for (size_t number = 0; number < (offset_bytes == 0 ? 3 : 5); ++number) {
        embedder_.refuses = number;
        const absl::Status status = Call().status();
        EXPECT_TRUE(absl::IsResourceExhausted(status)) << status;
        EXPECT_THAT(status.message(), HasSubstr("cannot allocate"));
        EXPECT_EQ(embedder_.requests.size(), number + 1);
      }
      // No input has been touched.
      embedder_.refuses.reset();
      ExpectRight();
    }
  }
}

TEST_F(HooksTest, RefusesMisalignedMemory) {
  Use(Wrap(bounds), BroadcastExample("bounds", {{99}, {99}}));
  embedder_.misaligns = 1;
  EXPECT_THAT(Call(), FailsWith("output 1 is not aligned to 16 bytes"));
}

TEST_F(HooksTest, EachMismatchOfFixedRanksIsOneError) {
  Use(Wrap(views), ExampleOf("views", {2, 5, 8}));
  for (int input = 0; input < arrays_.size(); ++input) {
    ExpectRefused(input, [](KilnArray& array) { ++array.rank; }, "has rank");
    ExpectRefused(
        input, [](KilnArray& array) { array.data = nullptr; },
        "its data is null");
    for (int dim = 0; dim < arrays_[input].rank; ++dim) {
      ExpectRefused(
          input, [&](KilnArray& array) { ++array.sizes[dim]; }, "; expected ");
      ExpectRefused(
          input, [&](KilnArray& array) { array.sizes[dim] = -1; }, "input");
    }
  }
  ExpectRight();

  Use(Wrap(rms_norm), ExampleOf("rms_norm", {2}));
  ExpectRefused(
      0, [](KilnArray& array) { array.sizes[0] = 5; },
      "rms_norm: x: dimension 0 of input 0 is 5; expected bf16[<=4,?,768]");
}

TEST_F(HooksTest, AMessageCarriesTheSourceLocationAsItIs) {
  Use(Wrap(views), ExampleOf("views", {2, 5, 8}));
  ExpectRefused(
      1, [](KilnArray& array) { array.sizes[2] = 7; },
      "views: first (a \"b\"\n*/ {} %s.py:3): dimension 2 of input 1 is 7; "
      "expected 8, as in dimension 3 of input 0");
}

TEST_F(HooksTest, EachMismatchOfAnyRankIsOneError) {
  Use(Wrap(scaled_sum), BroadcastExample("scaled_sum", {{3, 5, 8}, {5, 8}}));
  ExpectRefused(
      1, [](KilnArray& array) { array.sizes[0] = array.sizes[1] = 4; },
      "scaled_sum: sum (model.py:7): dimension 1 of input 1 is 4; expected 1 "
      "or 8");
  ExpectRefused(
      1, [](KilnArray& array) { array.sizes[0] = 0; }, "is 0; expected 1 or 5");
  ExpectRefused(
      2, [](KilnArray& array) { array.rank = 1; },
      "has rank 1; expected f32[]");
  for (const int64_t rank : {-1, KILN_MAX_RANK + 1})
    ExpectRefused(
        0, [&](KilnArray& array) { array.rank = rank; }, "expected 0 to 64");
  ExpectRefused(
      0, [](KilnArray& array) { array.sizes[0] = int64_t{1} << 61; },
      "too many elements");
}

TEST_F(HooksTest, RefusesWhatNoKernelTakes) {
  Use(Wrap(bounds), BroadcastExample("bounds", {{1, 1}, {1, 1}}));
  arrays_[0].sizes[0] = arrays_[1].sizes[1] = int64_t{1} << 40;
  EXPECT_THAT(
      Call(),
      FailsWith("the result has a negative size, or too many elements"));
  arrays_[0].sizes[0] = arrays_[1].sizes[1] = int64_t{1} << 25;
  EXPECT_THAT(Call(), FailsWith("too large for one launch"));
  for (int input = 0; input < 2; ++input) {
    arrays_[input].rank = 17;
    for (int dim = 0; dim < 17; ++dim)
      arrays_[input].sizes[dim] = 1 + (dim + input) % 2;
  }
  EXPECT_THAT(Call(),
              FailsWith("in 17 groups of dimensions; expected at most 16"));
}

TEST_F(HooksTest, RefusesNullArraysAndBadContexts) {
  Use(Wrap(scaled_sum), BroadcastExample("scaled_sum", {{3}, {3}}));
  KilnContext context = embedder_.context;
  auto message = [&](const KilnArray* y, KilnArray* result) -> std::string {
    return scaled_sum(&context, &arrays_[0], y, &arrays_[2], result) == KILN_OK
               ? ""
               : KilnLastError();
  };
  KilnArray result;
  EXPECT_THAT(message(nullptr, &result),
              HasSubstr("input 1 is a null pointer"));
  EXPECT_THAT(message(&arrays_[1], nullptr),
              HasSubstr("output 0 is a null pointer"));
  context.dealloc = nullptr;
  EXPECT_THAT(message(&arrays_[1], &result), HasSubstr("both or neither"));
  context.version = KILN_CONTEXT_VERSION + 1;
  EXPECT_THAT(message(&arrays_[1], &result),
              HasSubstr("has version 2; expected 1"));

  KilnDevice* device = nullptr;
  EXPECT_EQ(KilnOpenDevice("tpu", 0, 0, &device), KILN_INVALID_ARGUMENT);
  EXPECT_THAT(KilnLastError(), HasSubstr("expected auto, sim or cuda"));
}

TEST_F(HooksTest, AnOutputMayReplaceTheRecordOfAnInput) {
  Use(Wrap(scaled_sum), BroadcastExample("scaled_sum", {{8}, {5, 8}}));
  const KilnContext context = {.version = KILN_CONTEXT_VERSION,
                               .device = embedder_.context.device};
  ASSERT_EQ(
      scaled_sum(&context, &arrays_[0], &arrays_[1], &arrays_[2], &arrays_[0]),
      KILN_OK);
  ExpectMatch({embedder_.Download(arrays_[0], ElementType::kF32)},
              example_.results);
  KilnFree(&context, arrays_[0].data);
}

TEST(AotThreadsTest, CallsMayRunAtOnce) {
  const Example example = ExampleOf("views", {2, 5, 8});
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      Embedder embedder;
      for (int i = 0; i < 10; ++i) embedder.Check(Wrap(views), example);
    });
  }
}

}  // namespace
}  // namespace kiln::tests
