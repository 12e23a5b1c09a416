"""Everything that is only there to be compared with."""
