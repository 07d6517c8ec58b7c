"""Value function approximations around the post-decision state."""
