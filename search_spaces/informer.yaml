informer:
  lookback: [8, 16, horizon, 2*horizon, season, 2*season, 4*season]
  width: [16, 32, 64, 128]
  layers: [1, 2, 3]
  heads: [1, 2, 4, 8]
  feed_forward: [32, 64, 128]
  factor: [1, 3, 5]
  distil: [true, false]
  decoder_share: {min: 0.1, max: 1.0}
  dropout: {min: 0.0, max: 0.3}
  learning_rate: {min: 2.0e-4, max: 6.0e-3, log: true}
  weight_decay: 0.1
  batch_size: [16, 32, 64]
  steps: {min: 60, max: 1500, log: true}
  scaler: [window, seasonal, last, mean, series]
  calendar: [short, all, none]
  recency: {min: 0.0, max: 4.0}
  starts:
    - {lookback: 2*season, width: 32, layers: 2, heads: 2, feed_forward: 64, factor: 3,
       decoder_share: 0.5, dropout: 0.05, learning_rate: 2.0e-3, batch_size: 32, steps: 300,
       recency: 1.0}
    - {scaler: seasonal}
