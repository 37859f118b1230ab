recent_median:
  lookback: [3, season, 2*season, 4*season]
  learning_rate: {min: 0.1, max: 3.0, log: true}
  steps: 90
