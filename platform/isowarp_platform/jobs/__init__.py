"""Work for the workers. The row is the truth; a broker message only wakes the workers."""
