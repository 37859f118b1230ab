mlp:
  lookback: [8, 16, horizon, 2*horizon, season, 2*season, 4*season, 8*season, 14*season]
  period: [season, week]
  periods: [0, 4, 8, 12, 20]
  width: {min: 32, max: 384, log: true}
  layers: [1, 2, 3]
  decoder: [false, true]
  dropout: {min: 0.0, max: 0.5}
  learning_rate: {min: 5.0e-4, max: 1.0e-2, log: true}
  weight_decay: {min: 0.02, max: 2.0, log: true}
  batch_size: [64, 128, 256]
  steps: {min: 150, max: 8000, log: true}
  scaler: [window, adjusted, seasonal, last, mean, series]
  strategy: [direct, recursive]
  calendar: [short, all, none]
  year: [none, last_year, day_of_year, both]
  day_of_month: [false, true]
  embed_ids: [false, true]
  recency: {min: 0.0, max: 3.0}
  starts:  # the later ones are variations on the first
    - {lookback: 2*season, period: season, periods: 12, width: 128, layers: 2, dropout: 0.2,
       learning_rate: 4.0e-3, weight_decay: 0.2, batch_size: 128, steps: 700, recency: 0.5}
    - {decoder: true, width: 64, dropout: 0.1, learning_rate: 8.0e-3, batch_size: 64, steps: 900}
    - {year: last_year, scaler: mean, lookback: 8*season, layers: 1, periods: 4,
       learning_rate: 2.0e-3, weight_decay: 1.5, steps: 200, recency: 2.0}
    - {decoder: true, scaler: mean, lookback: season, width: 80, dropout: 0.05, batch_size: 64,
       learning_rate: 7.0e-3, weight_decay: 0.1, steps: 2000, embed_ids: true}
    - {year: both}
    - {scaler: mean, lookback: season, periods: 20, dropout: 0.05, learning_rate: 7.0e-3,
       weight_decay: 0.05, batch_size: 64, steps: 800, embed_ids: true}
    - {layers: 1, periods: 4, learning_rate: 2.0e-3, weight_decay: 1.5, steps: 200, recency: 0.0}
    - {scaler: adjusted, lookback: season, periods: 8, width: 96, weight_decay: 1.5, steps: 400,
       recency: 1.0, calendar: none}
    - {scaler: seasonal, lookback: 8*season, period: week, periods: 8, width: 192, dropout: 0.1,
       learning_rate: 3.0e-3, steps: 1700, recency: 1.0, calendar: none}
    - {scaler: adjusted, lookback: 8*season, dropout: 0.1, steps: 1500, recency: 1.0, calendar: none}
    - {decoder: true, year: day_of_year, lookback: season, dropout: 0.1, learning_rate: 5.0e-3,
       batch_size: 64, steps: 5000, recency: 1.0, embed_ids: true}
