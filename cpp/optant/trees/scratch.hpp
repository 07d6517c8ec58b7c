// Working memory that can be large, and is read out of order.
#pragma once

#include <cstdint>
#include <memory>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace optant::trees {

// Uninitialised. It asks for huge pages, as NumPy does: with small ones, most reads would miss the address cache.
template <class T>
std::unique_ptr<T[]> scratch(std::size_t count) {
  std::unique_ptr<T[]> values(new T[count]);
#if defined(MADV_HUGEPAGE)
  constexpr std::uintptr_t page = 1 << 21;
  const auto start = reinterpret_cast<std::uintptr_t>(values.get());
  const auto begin = (start + page - 1) / page * page, end = (start + count * sizeof(T)) / page * page;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
  return values;
}

}  // namespace optant::trees
