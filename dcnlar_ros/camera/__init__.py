"""What cameras send: encodings, units, stamps and topic names."""
