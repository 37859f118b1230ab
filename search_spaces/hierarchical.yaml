hierarchical:
  history: [12*week, 40*week]
  period: [season, week]
  transform: [standard, log1p, sqrt, none]
  drift_limit: {min: 1.0e-3, max: 1.0, log: true}
  learning_rate: {min: 0.01, max: 0.2, log: true}
  steps: {min: 60, max: 400, log: true}
  starts:
    - {history: 12*week, drift_limit: 0.3, learning_rate: 0.05, steps: 120}
    - {transform: log1p, drift_limit: 0.02}
