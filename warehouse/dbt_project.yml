name: warehouse
version: "0.1.0"
config-version: 2
profile: warehouse

flags:
  send_anonymous_usage_stats: false

models:
  warehouse:
    +materialized: table

seeds:
  warehouse:
    buyers:
      +column_types: {student: varchar}
