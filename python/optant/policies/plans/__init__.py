"""The best plan along a known path of luck, which the direct lookaheads and the perfect-foresight bound share."""
