mlp:
  lookback: [8, 16, horizon, 2*horizon, 4*horizon, 2*season, 4*season, 7*season, 14*season]
  width: {min: 32, max: 384, log: true}
  layers: [1, 2, 3]
  dropout: {min: 0.0, max: 0.5}
  learning_rate: {min: 3.0e-4, max: 8.0e-3, log: true}
  weight_decay: {min: 0.01, max: 3.0, log: true}
  batch_size: [64, 128, 256]
  steps: {min: 150, max: 4000, log: true}
  scaler: [window, seasonal, last, mean, series]
  strategy: [direct, recursive]
  calendar: [short, all, none]
  embed_ids: [false, true]
  recency: {min: 0.0, max: 5.0}
  starts:
    - {lookback: 7*season, width: 128, layers: 2, dropout: 0.1, learning_rate: 2.0e-3,
       weight_decay: 0.3, batch_size: 128, steps: 1000, recency: 1.0}
    - {scaler: seasonal, embed_ids: true}
    - {scaler: mean, lookback: 4*season, steps: 400, dropout: 0.3, embed_ids: true}
    - {scaler: last, lookback: 2*season, width: 192, steps: 1500}
