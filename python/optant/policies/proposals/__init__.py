"""The default policies of each class, which `recommend` tunes and compares."""
