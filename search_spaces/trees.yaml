trees:
  transform: [none, sqrt, log]
  calendar: [all, year, short, none]
  last_year: [true, false]
  ids: [false, true]
  recency: {min: 0.0, max: 4.0}
  rows: {min: 4000, max: 200000, log: true}
  rounds: {min: 60, max: 600, log: true}
  learning_rate: {min: 0.03, max: 0.2, log: true}
  leaves: {min: 6, max: 80, log: true}
  leaf_size: {min: 2, max: 100, log: true}
  feature_share: {min: 0.2, max: 0.8}
  random_splits: [false, true]
  starts:  # the later ones are variations on the first
    - {transform: none, calendar: all, last_year: true, ids: false, recency: 0.5, rows: 20000,
       rounds: 200, learning_rate: 0.1, leaves: 31, leaf_size: 8, feature_share: 0.5,
       random_splits: false}
    - {transform: sqrt, recency: 0.7, rows: 100000, rounds: 300, leaves: 48, leaf_size: 4}
    - {transform: log, calendar: year, recency: 1.0, leaves: 24, leaf_size: 15, feature_share: 0.4}
    - {transform: sqrt, calendar: short, last_year: false, recency: 2.0, rows: 10000, leaves: 10,
       leaf_size: 30, learning_rate: 0.07}
    - {transform: sqrt, ids: true, recency: 0.3, rows: 60000, rounds: 300, leaves: 48, leaf_size: 4,
       feature_share: 0.35}
    - {transform: sqrt, recency: 1.5, rows: 200000, rounds: 500, learning_rate: 0.08, leaves: 64,
       leaf_size: 4, feature_share: 0.35}
