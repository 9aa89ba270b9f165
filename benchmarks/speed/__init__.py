"""Each piece of the engine beside a plain implementation of it."""
