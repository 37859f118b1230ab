chronos:
  context: [32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048, 4096, 8192]
  covariates: [known, all, none]
  holidays: [true, false]
  last_year: [false, true]
  transform: [none, sqrt, log]
  starts:  # the later ones are variations on the first
    - {context: 2048, covariates: known, holidays: true, last_year: false, transform: none}
    - {context: 512, last_year: true, transform: log}
    - {context: 1024, covariates: all, transform: sqrt}
    - {context: 256, covariates: none, holidays: false}
