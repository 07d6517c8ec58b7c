// The linear system (I - discount P) x = b of one policy, and two ways to solve it.
#pragma once

#include "optant/dp/tabular/order.hpp"

namespace optant::dp::tabular {

// I - discount P = diagonal - lower - upper, with each state at its place in an order. Entries are listed row by row.
struct System {
  struct Entry {
    std::int32_t row;
    std::int32_t column;
    double weight;
  };
  std::vector<double> diagonal;
  std::vector<Entry> lower, upper;

  void assign(const Process& process, const Order& order, std::span<const std::int32_t> choices, Team& team);
  std::size_t size() const { return diagonal.size(); }
  std::size_t entries() const { return size() + lower.size() + upper.size(); }
};

// Replaces b by x, by Gaussian elimination within the band that holds the entries. The matrix is diagonally dominant,
// so it needs no pivoting. Returns false, with nothing done, if that would take more than `most_work` multiplications.
bool eliminate(const System& system, std::span<double> b, double most_work, Team& team);

// BiCGSTAB (van der Vorst 1992), preconditioned by an incomplete factorisation that changes only the diagonal, and
// applied in one pass over the entries (Eisenstat 1981).
class Krylov {
 public:
  // Replaces b by x, once the residual has shrunk by the factor `shrink` or is below `enough` everywhere. Returns
  // false, with b as it was, if it stops making progress. `lumping` is the share of what the factorisation drops that
  // goes to the diagonal: with 1 it is exact on constants, and with 0 it is symmetric Gauss-Seidel.
  bool solve(const System& system, std::span<double> b, double lumping, double shrink, double enough, Team& team);

 private:
  void factorise(const System& system, double lumping);
  void multiply(const std::vector<double>& x, std::vector<double>& product);

  std::vector<System::Entry> lower_, upper_;  // each row divided by its pivot; upper_ runs from the last row
  std::vector<double> inverse_pivots_, excess_;
  std::vector<double> x_, residual_, shadow_, direction_, image_, residual_image_, scratch_;
};

}  // namespace optant::dp::tabular
