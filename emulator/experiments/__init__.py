"""Answers to users' questions: sweeps over a grid, the search behind `advise`, explanations and forecasts."""
