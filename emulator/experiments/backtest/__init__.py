"""`schedlab backtest`: replays a recording, and sets what the replay predicts against what was recorded."""
