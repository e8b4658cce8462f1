"""What the macros need written for PostgreSQL alone. Only dbt runs them, so they may hold Jinja."""
