name: sqlsplit
version: "0.2.1"
config-version: 2
require-dbt-version: ">=1.11.7"
