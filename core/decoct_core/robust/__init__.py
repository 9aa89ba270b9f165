"""What GUARD and RDC put into the seams."""
