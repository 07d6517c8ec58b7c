"""The ad-click game: its auction, its market, policies that bid, and their contest."""
