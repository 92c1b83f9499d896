"""Scripts that measure speed and quality. The tests borrow their generated tables."""
