"""`schedlab advise`: the highest arrival rate that keeps an objective."""
