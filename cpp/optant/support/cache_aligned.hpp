// Arrays that start on a cache line, so that no whole SIMD vector in them straddles two.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace optant {

template <class T>
struct CacheAlignedAllocator {
  using value_type = T;
  static constexpr std::align_val_t line{64};

  CacheAlignedAllocator() = default;
  template <class Other>
  CacheAlignedAllocator(const CacheAlignedAllocator<Other>&) {}

  T* allocate(std::size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), line)); }
  void deallocate(T* data, std::size_t) { ::operator delete(data, line); }
  bool operator==(const CacheAlignedAllocator&) const = default;
};

template <class T>
using CacheAligned = std::vector<T, CacheAlignedAllocator<T>>;

}  // namespace optant
