informer:
  lookback: [8, 16, horizon, 2*horizon, season, 2*season, 4*season, 8*season]
  patch: [4, 8, 16, 0.25*horizon, season]
  shortcuts: true
  period: [season, week]
  periods: [0, 4, 8, 12, 20]
  width: [16, 32, 64, 128]
  layers: [1, 2, 3]
  heads: [1, 2, 4]
  feed_forward: [32, 64, 128]
  factor: [1, 3, 5]
  distil: [true, false]
  decoder_share: {min: 0.1, max: 1.0}
  dropout: {min: 0.0, max: 0.3}
  learning_rate: {min: 5.0e-4, max: 1.0e-2, log: true}
  weight_decay: {min: 0.02, max: 2.0, log: true}
  batch_size: [32, 64, 128]
  steps: {min: 60, max: 2000, log: true}
  scaler: [window, adjusted, seasonal, last, mean, series]
  calendar: [short, all, none]
  year: [none, last_year, day_of_year, both]
  day_of_month: [false, true]
  embed_ids: [false, true]
  recency: {min: 0.0, max: 3.0}
  starts:  # the later ones are variations on the first
    - {lookback: 2*season, patch: 0.25*horizon, period: season, periods: 12, width: 32, layers: 1,
       heads: 1, feed_forward: 64, factor: 3, decoder_share: 0.25, dropout: 0.05,
       learning_rate: 6.0e-3, weight_decay: 0.2, batch_size: 64, steps: 350, recency: 0.5}
    - {scaler: mean, lookback: season, periods: 20, weight_decay: 0.05, steps: 450, embed_ids: true}
    - {year: last_year, scaler: mean, lookback: 8*season, periods: 4, width: 16, feed_forward: 32,
       learning_rate: 3.0e-3, weight_decay: 1.5, steps: 120, recency: 2.0}
    - {year: both}
    - {scaler: seasonal, lookback: 8*season, patch: season, period: week, periods: 8, dropout: 0.0,
       steps: 700, recency: 1.0, calendar: none}
    - {scaler: adjusted, lookback: season, periods: 8, weight_decay: 1.5, steps: 200, recency: 1.0,
       calendar: none}
    - {scaler: last, lookback: 4*season, layers: 2, heads: 2, steps: 800, embed_ids: true}
