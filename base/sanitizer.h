#ifndef KILN_BASE_SANITIZER_H_
#define KILN_BASE_SANITIZER_H_

namespace kiln {

// A sanitizer reserves terabytes of addresses, so a process with one cannot
// limit its memory.
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

}  // namespace kiln

#endif  // KILN_BASE_SANITIZER_H_
