"""From the files that a user has to a stored data set. None of this needs torch."""
