chronos:
  context: [32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096, 8192]
  known: [true, false]
  past: [false, true]
  holidays: [true, false]
  last_year: [false, true]
  transform: [none, sqrt, log]
  starts:  # the later ones are variations on the first
    - {context: 2048, known: true, past: false, holidays: true, last_year: false, transform: none}
    - {context: 1024, last_year: true, transform: sqrt}
    - {context: 512, past: true, transform: log}
    - {context: 1024, known: false, holidays: false, transform: sqrt}
