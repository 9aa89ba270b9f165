"""Real images: where they come from, how their labels are spoilt, and how they are drawn."""
