name: sqlsplit
version: "0.4.0"
config-version: 2
require-dbt-version: ">=1.11.7"
