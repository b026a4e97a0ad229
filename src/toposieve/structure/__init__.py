"""What the equations alone say, without data or solvers."""
