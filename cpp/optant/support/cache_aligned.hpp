// Arrays that start on a cache line, so that no whole SIMD vector in them straddles two.
// Large ones ask for huge pages, as NumPy's do: faulting small pages in can cost a fifth of a solve.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>
#include <vector>

namespace optant {

template <class T>
struct CacheAlignedAllocator {
  using value_type = T;
  static constexpr std::size_t line = 64, huge_page = 2 << 20;

  CacheAlignedAllocator() = default;
  template <class Other>
  CacheAlignedAllocator(const CacheAlignedAllocator<Other>&) {}

  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{count * sizeof(T) < huge_page ? line : huge_page};
  }

  T* allocate(std::size_t count) {
    void* data = ::operator new(count * sizeof(T), alignment(count));
#ifdef MADV_HUGEPAGE
    if (count * sizeof(T) >= huge_page) madvise(data, count * sizeof(T), MADV_HUGEPAGE);
#endif
    return static_cast<T*>(data);
  }
  void deallocate(T* data, std::size_t count) { ::operator delete(data, alignment(count)); }
  bool operator==(const CacheAlignedAllocator&) const = default;
};

template <class T>
using CacheAligned = std::vector<T, CacheAlignedAllocator<T>>;

}  // namespace optant
