"""Small values and their spellings: quantities, durations, names, selectors, curves and cron schedules."""
