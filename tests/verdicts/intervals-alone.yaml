format: 1
base: standard
noise: false
