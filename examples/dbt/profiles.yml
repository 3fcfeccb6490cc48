clicks:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: warehouse.duckdb
      threads: 4
      plugins:
        - module: orderest_sql.dbt
