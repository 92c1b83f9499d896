"""What a column holds, and reading its cells."""
