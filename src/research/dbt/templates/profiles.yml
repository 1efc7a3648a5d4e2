# This file is yours: `tickwell build` writes it only if it is missing.
tickwell:
  target: local
  outputs:
    local:
      type: duckdb
      path: tickwell.duckdb
      settings:
        TimeZone: UTC
