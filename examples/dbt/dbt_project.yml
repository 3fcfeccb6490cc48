# Run `dbt build` in this folder.
name: clicks
profile: clicks

flags:
  send_anonymous_usage_stats: false

models:
  # A view would need the plugin whenever it is read.
  +materialized: table
