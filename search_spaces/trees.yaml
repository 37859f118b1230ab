trees:
  transform: [none, sqrt, log]
  calendar: [short, year, all, none]
  ids: [false, true]
  recency: {min: 0.0, max: 4.0}
  rows: {min: 4000, max: 200000, log: true}
  rounds: {min: 30, max: 800, log: true}
  learning_rate: {min: 0.03, max: 0.25, log: true}
  leaves: {min: 6, max: 96, log: true}
  leaf_size: {min: 10, max: 400, log: true}
  feature_share: {min: 0.2, max: 0.9}
  random_splits: [false, true]
  starts:  # the later ones are variations on the first
    - {transform: none, calendar: year, ids: false, recency: 1.0, rows: 16000, rounds: 200,
       learning_rate: 0.1, leaves: 31, leaf_size: 15, feature_share: 0.5, random_splits: false}
    - {transform: log}
