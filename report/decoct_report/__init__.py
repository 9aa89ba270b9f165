"""What people read: tables and pictures from a report. It needs no torch."""
