"""One file per condensation method. A method sees its `Seams`, and never a flag."""
