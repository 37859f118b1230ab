# Tomorrow's hourly temperature at New York's three airports: tuner run examples/weather.yaml
data: data/nyc_weather.csv.gz
time: time
id: airport
target: temp
past: [dew_point, pressure]
horizon: 24
time_limit: 100s
