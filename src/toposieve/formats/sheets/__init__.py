"""Data tables as experimenters lay them out: long or wide, with conditions and errors."""
