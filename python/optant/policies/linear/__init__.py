"""Lookaheads on linear problems, solved by HiGHS."""
