moody:
  bias: {min: -2.0, max: 2.0}
  mood: [calm, hang, crash, greedy, hog]
  desk: unset
  pause: 0.001
  steps: 1
