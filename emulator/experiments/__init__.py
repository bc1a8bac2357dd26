"""Many runs that answer one question: sweeps over a grid, and the search behind `schedlab advise`."""
