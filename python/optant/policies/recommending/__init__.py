"""`recommend`: trying all four classes of policy on one problem."""
